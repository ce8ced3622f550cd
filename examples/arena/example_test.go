// This is the tutorial's main.go, which has none of the further parts.

package main

import "github.com/throng-sim/throng"

func Example() { throng.Main(newArena()) }
