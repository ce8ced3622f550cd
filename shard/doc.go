// Package shard holds what a simulation registers, and the step function of one shard that runs it.
//
// Package throng has the same names with the server attached, and is what a program imports.
// This package is for libraries, such as those under gameplay.
//
// A tick on a shard goes:
//
//  1. Neighbourhoods take their copy of the previous tick. Signals that are due arrive.
//  2. Players' inputs are applied.
//  3. The processors run.
//  4. The inputs of backends and operators are applied, and new players join.
//  5. Entities that have left are handed off. Ghosts, signals and keyed spawns go out, in two rounds.
//
// Step 4 comes last so that whatever it creates is on the right shard before a processor sees it.
//
// # The source
//
// A [Simulation] records registrations. With a scenario they make a program (program.go), which never
// changes and which all shards share. A shard is a state (state.go), made of parts with a file each:
//
//	session.go, input.go, calls.go    the inputs of players and of backends, and their answers
//	receive.go, refuse.go             players' inputs in processors, and the reasons that players are told
//	output.go, global.go, outbox.go   what processors produce besides commands and signals
//	visibility.go, ghosts.go          what neighbour queries see, here and across borders
//	border.go, directory.go           who leaves, and where they have gone
//	territories.go, weighing.go       the map, and the weights that decide the next one
//	reshape.go                        a revision that changes the map, or adds shards
//	explain.go                        what operators are told about an entity, and shown on the map
//	room.go                           rooms beside the open world
//	router.go, outgoing.go            signals between shards, and the mail of a round
package shard
