// Package ecs is an archetype entity component system in the model of Unreal's Mass. It is the
// store and the pipeline inside each shard of a Throng world, and works as well by itself.
//
// Everything in it is deterministic: the same calls give the same entities, in the same order,
// with the same bits, on any number of workers. Misuse panics with a sentence that names the remedy.
//
// # By task
//
//   - Set up: [NewWorld], [Config], [Register], [Kind].
//   - Keep data plain: [Text], [List]; or opt out with [WithCodec], [Local].
//   - Create: [NewBundle], [World.Create], [World.CreateBatch], [World.Reserve].
//   - Get the same results on any grid: [Context.Identity], [Commands.CreateBy], [Commands.CreateFor].
//   - Change: [Add], [Set], [Remove], [SwapTags], [World.Change], [AddBatch], [World.ChangeBatch].
//   - Destroy: [World.Destroy], [World.SetOwner], [Query.Dying].
//   - Reach one entity: [View], [Accessor], [Handle], [Query.Find].
//   - Write a processor: [Pipeline.Add], [Processor], [Context].
//   - Select: [Read], [Write], [With], [Without], [Changed], [Query.Filter].
//   - Iterate: [Query.Chunks], [Query.Parallel], [Column].
//   - Change the world from a processor: [Commands].
//   - Gather results: [Collector], [Resource].
//   - React: [OnAdd], [OnRemove], [Marker].
//   - Link to other Go objects: [Bridge].
//
// # The source
//
// A [World] is made of parts that own their data. The comment on each explains its structure.
//
//	storage.go, archetype.go, sparse.go   where values lie
//	slots.go                              handles, and where each entity is
//	commands.go, flush.go, observer.go    deferred changes, and who hears of changes
//	identity.go, identity_birth.go        numbers for entities that no grid affects
//	ownership.go                          owners and children
//	pipeline.go, parallel.go              the order of processors and tasks
//	guard.go, clock.go                    what is allowed at the moment, and the time
//	host*.go                              what only the engine may do: handoff, save and load
package ecs
