package memlimit

import (
	"fmt"
	"os"
	"syscall"
	"testing"
)

func TestTheBudgetFitsUnderALimitOnAddresses(t *testing.T) {
	var (
		before syscall.Rlimit
		pages  uint64
	)
	status, err := os.ReadFile("/proc/self/statm")
	if err == nil {
		_, err = fmt.Sscan(string(status), &pages)
	}
	if err == nil {
		err = syscall.Getrlimit(syscall.RLIMIT_AS, &before)
	}
	if err != nil {
		t.Fatal(err)
	}
	const left = 4 << 30
	if err := syscall.Setrlimit(syscall.RLIMIT_AS, &syscall.Rlimit{Cur: pages*uint64(os.Getpagesize()) + left, Max: before.Max}); err != nil {
		t.Skip("the process has a lower limit already: ", err)
	}
	heap, err := fromProcessLimits()
	if err := syscall.Setrlimit(syscall.RLIMIT_AS, &before); err != nil {
		t.Fatal(err)
	}
	// The runtime may have mapped some more meanwhile.
	if err != nil || heap > left/4*3 || heap < left/2 {
		t.Errorf("with %d MiB of addresses left, the heap may take %d: %v", left>>20, heap>>20, err)
	}
}
