package memlimit

import (
	"fmt"
	"os"
	"syscall"
)

// fromProcessLimits returns the heap that fits under ulimit -v and -d. That is three quarters of what is left,
// because the heap never gives addresses back, and a growing slice leaves holes in it.
func fromProcessLimits() (uint64, error) {
	var space, data syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_AS, &space); err != nil {
		return 0, err
	}
	if err := syscall.Getrlimit(syscall.RLIMIT_DATA, &data); err != nil {
		return 0, err
	}
	status, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return 0, err
	}
	var pages uint64
	if _, err := fmt.Sscan(string(status), &pages); err != nil {
		return 0, err
	}
	mapped := min(pages*uint64(os.Getpagesize()), space.Cur)
	return min(space.Cur-mapped, data.Cur) / 4 * 3, nil
}
