//go:build !unix

package node

import "time"

// cpuTime is unknown here, so the node never takes itself for slow.
func cpuTime() time.Duration { return 0 }
