// Changed is the next build of ../game, with another schema.
package main

import (
	"github.com/throng-sim/throng"
	"github.com/throng-sim/throng/internal/testing/pholdgame"
)

func main() { throng.Main(pholdgame.Next()) }
