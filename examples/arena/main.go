// Arena is a small multiplayer game: two teams walk, shoot, pick up loot and pay gold on a field of four shards.
// Bots roam the field, and a portal leads to dungeons. Every node serves the page to play it in at /play/.
// docs/tutorial.md builds its first part, which is game.go and players.go.
package main

import (
	"embed"
	"io/fs"

	"github.com/throng-sim/throng"
)

//go:embed web
var files embed.FS

func main() { throng.Main(wholeGame()) }

// wholeGame has all parts, and the page.
func wholeGame() *throng.Simulation {
	sim := newArena(addCombat, addBots, addLoot, addScore, addGold, addDungeon)
	page, _ := fs.Sub(files, "web") // It fails only for a malformed name.
	sim.Page(page)
	return sim
}
