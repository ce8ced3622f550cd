// Package signals carries messages from entity to entity.
//
// A signal sent in tick T with a delay of D ticks, one at least, arrives in tick T+D: exactly
// once, on whichever shard its target is by then. Signals that are due together arrive in the
// order of the tick they were sent in, and those of one sender in the order sent.
//
//   - To send: [Of] in the processor's builder, then [Signal.Send] with an [Envelope].
//   - To cancel a delayed signal: keep the [Timer], and call [Signal.Cancel].
//   - To receive: [NewInbox] on a query, [Receive] for each type, then [Receiver.All] or [Inbox.Entities].
//   - To get back what could not be delivered: [Envelope].Return and [Returned].
//   - To watch from other code: [Subscribe].
//   - To use signals on one world, without shards: [Attach].
//
// In a simulation, register each type with throng.Signal.
package signals
