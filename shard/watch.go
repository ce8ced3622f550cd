package shard

import (
	"github.com/throng-sim/throng/internal/contract/stages"
	"github.com/throng-sim/throng/internal/step/ecsaccess"
	throngv1 "github.com/throng-sim/throng/proto/throng/v1"
)

// watch cuts a tick into stages for a watcher. Whoever is about to change the state says so, which
// ends the stage before. Without a watcher, each call is one comparison.
type watch struct {
	watcher stages.Watcher
	shard   stages.Shard
	id      int
	clock   *clock
	// outer is the input or the engine's step that is under way, and current the stage within it.
	outer, current stages.Stage
}

// Watch implements stages.Shard.
func (s *state) Watch(watcher stages.Watcher) {
	s.watch = watch{watcher: watcher, shard: s, id: s.id, clock: &s.clock}
	if watcher == nil {
		s.store.WatchAuthors(nil)
	} else {
		s.store.WatchAuthors(s.watch.author)
	}
}

// Deliveries implements stages.Shard.
func (s *state) Deliveries(entity uint64, each func(stages.Delivery)) {
	for i := range s.queue.Order {
		if l := s.queue.At(i); l.Target() == entity {
			kind := s.queue.Catalog.Kinds[l.Kind()]
			each(stages.Delivery{Name: kind.Name, Type: kind.Layout, Payload: l.Payload(), Sender: l.From(), Sent: l.Sent(), Place: i, Given: s.queue.Given(i)})
		}
	}
}

// engine begins a stage of the engine's own. With "", it only ends the last.
func (w *watch) engine(name string) {
	if w.watcher != nil {
		w.outer = stages.Stage{Name: name}
		w.turnTo(w.outer)
	}
}

// input begins the stage of an input.
func (w *watch) input(input *throngv1.Input) {
	if w.watcher != nil {
		w.outer = stages.Stage{Name: inputName(input), Input: input}
		w.turnTo(w.outer)
	}
}

// playerInput begins the stage of an input that has waited in its player's buffer.
func (w *watch) playerInput(input *throngv1.PlayerInput) {
	if w.watcher != nil {
		w.input(&throngv1.Input{Kind: &throngv1.Input_Player{Player: input}})
	}
}

// author follows the ECS world. What is not a processor's work there belongs to the outer stage.
func (w *watch) author(a ecsaccess.Author) {
	if a.Name == "" {
		w.turnTo(w.outer)
		return
	}
	w.turnTo(stages.Stage{Name: a.Name, Pass: a.Pass, Deferred: a.Deferred, Destroyers: a.Destroyers, Input: w.outer.Input})
}

func (w *watch) turnTo(next stages.Stage) {
	ended := w.current
	if ended.Name == next.Name && ended.Pass == next.Pass && ended.Deferred == next.Deferred && ended.Input == next.Input && next.Destroyers == nil {
		return
	}
	w.current = next
	if ended.Name != "" {
		ended.Tick, ended.Shard = w.clock.tick, w.id
		w.watcher(ended, w.shard)
	}
}

func inputName(input *throngv1.Input) string {
	switch kind := input.GetKind().(type) {
	case *throngv1.Input_World:
		return kind.World.GetName()
	case *throngv1.Input_Player:
		return kind.Player.GetName()
	case *throngv1.Input_OutboxAck:
		return "(ack)"
	}
	message := input.ProtoReflect()
	if field := message.WhichOneof(message.Descriptor().Oneofs().ByName("kind")); field != nil {
		return "(" + string(field.Name()) + ")"
	}
	return "(unknown)"
}
