//go:build unix

package gameplay

import (
	"syscall"
	"time"
)

// clock returns the CPU time of the process, which other programs on the machine hardly disturb.
func clock() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
