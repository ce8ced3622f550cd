//go:build !unix

package gameplay

import "time"

var began = time.Now()

// clock returns wall time, because CPU time is too coarse here.
func clock() time.Duration { return time.Since(began) }
