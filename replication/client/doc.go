// Package client mirrors a part of a Throng world, and plays in it.
//
// [Dial] subscribes. Each call of [Client.Next] applies one frame to the client's [Mirror], on
// the caller's goroutine, so the mirror needs no locks. If the connection is lost, the client
// moves to another node by itself: frames never go back in time, and each input is applied once.
//
//   - Read fragments as Go types: [FragmentOf], [Value.Decode].
//   - React to changes: [Frame], or the callbacks of [Mirror].
//   - Play: [Client.Send], [Frame.Applied], [Client.Leave].
//   - Hide the round trip: [Predict], [Client.SendAt].
//   - Lose less time to lost packets: [Options.Transport].
//   - Draw: [Clock], [Entity.PositionAt], [Stage].
//   - Run processors on the view: [NewWorldMirror].
//   - Admit players, send inputs and read the outbox, as a backend: [NewBackend], [NewClusterBackend].
package client
