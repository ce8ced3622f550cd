package shard

import (
	"cmp"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"unsafe"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/packed"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// InputReceiver reads the players' inputs of one type, as a signals.Receiver reads signals.
type InputReceiver[T any] struct {
	sessions *sessions
	query    *ecs.Query
	kind     int
	layout   *packed.Type
}

// ReceiveInput has a processor take the player input of type T, for the players whose entities match a query.
// Call it while the processor is built. If the input has a handler too, the processor gets those that the handler has accepted.
//
// Unlike a handler, a processor can look for neighbours. But nothing that it does is undone, and a panic in it halts the world.
func ReceiveInput[T any](p *ecs.Processor, q *ecs.Query) InputReceiver[T] {
	s := stateOf(p)
	kind := s.program.playerInputs.Find(reflect.TypeFor[T](), "")
	s.sessions.arrivals.wanted[kind] = true
	return InputReceiver[T]{&s.sessions, q, kind, s.program.playerInputs.Kinds[kind].Layout}
}

// Arrival is a player's input that has reached a processor. It is valid while that runs.
type Arrival struct {
	// Row is the player's entity, for the Get method of the query's columns.
	Row    ecs.Row
	Entity ecs.Entity
	// Seen is the tick, with its fraction, that the player claims to have been drawing. It is never in the future.
	Seen float64

	answers *answers
	input   *arrived
}

// Refuse tells the player why the input has no effect, as [Refuse] does for a handler.
func (a Arrival) Refuse(reason string) {
	a.answers.reject(a.input.key, a.input.session, a.input.logged, refusal(reason))
}

// All yields this tick's inputs, player by player in the order of their identities, and each player's in the order sent.
// Values have no NaN or infinity in them, and their texts are valid UTF-8. In a pump pass there are none.
func (r InputReceiver[T]) All(ctx *ecs.Context) iter.Seq2[Arrival, T] {
	return func(yield func(Arrival, T) bool) {
		all := r.sessions.arrivals.all
		for i := 0; i < len(all) && ctx.Pass() == 0; i++ {
			in := &all[i]
			if in.kind != r.kind {
				continue
			}
			row, ok := r.query.Find(ctx, in.entity)
			if ok && !yield(Arrival{row, in.entity, in.seen, &r.sessions.answers, in}, r.unpack(in.data)) {
				return
			}
		}
	}
}

func (r InputReceiver[T]) unpack(data []byte) (value T) {
	r.layout.Unpack(unsafe.Pointer(&value), data) // SAFETY: the layout is that of T.
	return value
}

// arrivals holds this tick's inputs of the kinds that some processor wants.
type arrivals struct {
	wanted []bool
	all    []arrived
}

type arrived struct {
	kind     int
	data     []byte
	identity uint64
	entity   ecs.Entity
	seen     float64
	key      string
	session  uint64
	logged   *throngv1.PlayerInput
}

func (a *arrivals) sort() {
	slices.SortStableFunc(a.all, func(a, b arrived) int { return cmp.Compare(a.identity, b.identity) })
}

// checkReceivers follows the building of the processors.
func (s *sessions) checkReceivers() error {
	for kind, handle := range s.program.playerHandlers {
		if handle == nil && !s.arrivals.wanted[kind] {
			return fmt.Errorf("player input %q needs a handler, or a processor that takes it with ReceiveInput", s.program.playerInputs.Kinds[kind].Name)
		}
	}
	return nil
}
