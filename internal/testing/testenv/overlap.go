package testenv

import (
	"flag"
	"runtime"
	"strconv"
)

// Overlap runs six parallel tests at a time even on fewer cores. It is for the TestMain of a package whose tests
// mostly wait, for ticks and timeouts. The flag -parallel still wins. Under the race detector the cores are the limit.
func Overlap() {
	if !Race {
		_ = flag.Set("test.parallel", strconv.Itoa(max(6, runtime.GOMAXPROCS(0)))) // Every test binary has that flag.
	}
}
