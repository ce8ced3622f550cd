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
package shard
