// Package throng runs one large simulated world on many machines, as if it ran on one.
//
// A program registers fragments and processors with a [Simulation] and hands it to [Main],
// which makes it a server with the cluster, API and inspector built in:
//
//	sim := throng.NewSimulation("arena")
//	throng.Fragment[Health](sim, "health", throng.Replicated())
//	sim.Processor("regenerate", Regenerate)
//	throng.Main(sim)
//
// Most names here stand for those of package shard, so that a program needs one import for
// them. Libraries import shard itself, which does not link the server.
//
//   - Data: [Fragment], [Tag], [Resource], and their options.
//   - Behaviour: Simulation.Processor, with packages ecs, signals and shard/space.
//   - The start: Simulation.Configure reads the scenario; Simulation.Setup creates entities.
//   - The whole world: [Global], [Metric].
//   - In and out: [Input], [PlayerInput], Simulation.Sessions, [Event], [Record].
//   - Without a server: [Run] for parameter sweeps, package throngtest for tests.
package throng
