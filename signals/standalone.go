package signals

import (
	"fmt"
	"reflect"

	"github.com/throng-sim/throng/ecs"
	"github.com/throng-sim/throng/internal/step/signalqueue"
)

// Post delivers the signals of one world that is not a shard. It keeps that world's time.
type Post struct {
	queue *signalqueue.Queue
	keys  signalqueue.Keys
}

// Attach gives a world signals, at so many ticks a second. Call it before adding processors.
func Attach(w *ecs.World, tickRate float64) *Post {
	if !(tickRate > 0) { // NaN must fail too.
		panic(fmt.Errorf("signals: a tick rate of %v is not positive", tickRate))
	}
	return &Post{queue: signalqueue.Attach(w, &signalqueue.Catalog{Noun: "signal"}, 0, tickRate)}
}

// Register adds a name whose payload is a T: plain data, or an empty struct.
func Register[T any](p *Post, name string) error {
	return p.queue.Catalog.Add(name, reflect.TypeFor[T]())
}

// World returns the world, which makes a Post a [Scope].
func (p *Post) World() *ecs.World { return p.queue.World }

// Bind puts an entity under a key for the rest of its life. It returns false if the key is
// taken or the entity has one.
func (p *Post) Bind(key Key, e ecs.Entity) bool {
	return !key.IsZero() && p.World().Alive(e) && p.resolve(key.raw) == 0 && p.keys.Bind(signalqueue.KeyEntry{Key: key.raw, Entity: uint64(e)})
}

func (p *Post) resolve(key signalqueue.Key) uint64 {
	if e := p.keys.Resolve(key); p.World().State(ecs.Entity(e)) == ecs.Absent {
		p.keys.Release(e)
	}
	return p.keys.Resolve(key)
}

// Step delivers the signals of the next tick, counting from 1, and runs the world's pipeline for it.
func (p *Post) Step() error {
	p.World().Flush()
	for l := range signalqueue.Letters(p.queue.Due()) {
		if to := l.Address(); l.Target() == 0 && to.High != 0 {
			l.SetTarget(p.resolve(to))
		}
		p.queue.Accept(l)
	}
	p.queue.Open()
	defer p.queue.Close()
	return p.World().Pipeline().Run(p.queue.Now, 1/p.queue.TickRate)
}

// DeadLetters returns how many signals have found their target dead or their key unknown.
func (p *Post) DeadLetters() uint64 { return p.queue.Dead }
