package ecs

import "unsafe"

// Collector gathers results from tasks without locks, and without letting timing into them.
// Each task fills a T of its own. At each flush, before the commands, those that were touched are
// merged in pipeline order, then program order, then chunk order. Work is split into the same tasks
// for any number of workers, so even a sum of floats comes out the same to the last bit.
type Collector[T any] struct {
	id           int
	world        *World
	merge, reset func(*T)
}

// collected is a task's value for one collector.
type collected struct {
	live  unsafe.Pointer // value, if it was touched since the last flush
	value unsafe.Pointer
	owner interface {
		mergeValue(unsafe.Pointer)
		resetValue(unsafe.Pointer)
	}
}

// NewCollector returns a collector for the tasks of one world.
//
// A task's T starts as the zero value. After it is merged, or thrown away because its task failed,
// reset prepares it for reuse, and can keep its buffers. A nil reset zeroes it.
func NewCollector[T any](w *World, merge, reset func(*T)) *Collector[T] {
	w.needAccess()
	w.pending.collectors++
	return &Collector[T]{id: w.pending.collectors - 1, world: w, merge: merge, reset: reset}
}

// Of returns the running task's own T.
func (c *Collector[T]) Of(ctx *Context) *T {
	return (*T)(inline(func() unsafe.Pointer {
		if b := ctx.buffer; b != nil && c.id < len(b.collected) && ctx.world == c.world {
			if p := b.collected[c.id].live; p != nil {
				return p
			}
		}
		return c.touch(ctx)
	}))
}

func (c *Collector[T]) touch(ctx *Context) unsafe.Pointer {
	if ctx.world != c.world {
		panic("ecs: this collector belongs to another world: make one for each")
	}
	b := ctx.output()
	b.collected = extend(b.collected, c.id+1)
	own := &b.collected[c.id]
	if own.value == nil {
		// The padding keeps the values of two tasks out of one cache line.
		padded := new(struct {
			value T
			_     [64]byte
		})
		own.value, own.owner = unsafe.Pointer(&padded.value), c
	}
	own.live = own.value
	return own.value
}

func (c *Collector[T]) mergeValue(p unsafe.Pointer) { c.merge((*T)(p)) }

func (c *Collector[T]) resetValue(p unsafe.Pointer) {
	if c.reset != nil {
		c.reset((*T)(p))
		return
	}
	var zero T
	*(*T)(p) = zero
}
