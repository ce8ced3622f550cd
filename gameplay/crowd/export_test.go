package crowd

import (
	"fmt"

	"github.com/throng-sim/throng/shard"
)

// SwitchInput is the value of the input "crowd.switch".
type SwitchInput = switchInput

// Warnings returns what is logged about a world's lanes, once they are compiled.
func Warnings(c *shard.Config) string { return fmt.Sprint(shard.Extension[network](c).warnings) }

// Metres reads a length as a map gives it.
var Metres = metres
