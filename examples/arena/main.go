// Arena is a small multiplayer game: two teams walk, shoot, pick up loot and pay gold on a field of four shards.
// With world.rooms, a portal leads to dungeons.
// docs/tutorial.md builds its first part, which is game.go and players.go.
package main

import "github.com/throng-sim/throng"

func main() { throng.Main(newArena(addCombat, addLoot, addScore, addGold, addDungeon)) }
