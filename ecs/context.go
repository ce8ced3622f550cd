package ecs

import (
	"log/slog"
)

// Context is a running task's access to its world. A processor is given one, and so is each task
// of a parallel loop. It is good only until the function that was given it returns.
type Context struct {
	// Tick is the number of the tick that is running.
	Tick uint64
	// Delta is the length of a tick in seconds, or zero in a pump pass.
	Delta float64

	world  *World
	proc   *Processor
	buffer *buffer // nil while the context may not be used
	rights rights
	pass   int
	salt   uint64

	parent  *Context   // of a parallel task
	turns   *turnOrder // orders this task among those that run beside it
	turn    int
	hasTurn bool
	failure *PanicError
}

// rights is what a context may touch through views.
type rights uint8

const (
	asDeclared rights = iota
	readAnything
	writeAnything
)

// World returns the world. Only an exclusive processor may use it to read or change entities.
func (ctx *Context) World() *World { return ctx.world }

// Pass returns 0 in a tick's main pass, and the number of the pump pass after that.
func (ctx *Context) Pass() int { return ctx.pass }

// State returns what the world knows about e. A handle from a deferred Create is Absent until its
// processor returns, and Reserved from then until the flush.
func (ctx *Context) State(e Entity) State { return ctx.world.State(e) }

// Alive reports whether e is built, is here, and is not being destroyed.
func (ctx *Context) Alive(e Entity) bool { return ctx.world.Alive(e) }

// Rand returns the random stream of an entity. It depends only on the world's seed, the tick, the
// pump pass, the processor's name and e's [Context.Identity], so asking twice gives the same numbers twice.
func (ctx *Context) Rand(e Entity) Rand {
	return inline(func() Rand { return Rand{combine(ctx.salt, ctx.Identity(e))} })
}

// RandFor is like [Context.Rand], for streams that are numbered and belong to no entity.
// Every shard gets the same stream for the same number.
func (ctx *Context) RandFor(n uint64) Rand { return Rand{combine(^ctx.salt, n)} }

var discardLog = slog.New(slog.DiscardHandler)

// Log returns a logger that names the processor and the tick. It discards everything while ticks are replayed.
func (ctx *Context) Log() *slog.Logger {
	if ctx.proc == nil {
		return ctx.world.logger()
	}
	return ctx.world.logger().With("processor", ctx.proc.name, "tick", ctx.Tick)
}

func (w *World) logger() *slog.Logger {
	switch {
	case w.host.silent:
		return discardLog
	case w.config.Logger != nil:
		return w.config.Logger
	}
	return slog.Default()
}

// Defer returns the task's command buffer.
func (ctx *Context) Defer() *Commands { return (*Commands)(ctx) }

// output returns the task's buffer, to be written to.
func (ctx *Context) output() *buffer {
	if ctx.buffer == nil {
		ctx.world.needOpen()
		panic("ecs: this context is not running: in a parallel loop use the one that the callback is given, and never keep one")
	}
	ctx.buffer.used = true
	return ctx.buffer
}

// needRead panics unless the context may read a type.
func (ctx *Context) needRead(t *elementType) {
	if ctx.rights == asDeclared && !ctx.proc.touches.has(int(t.ID)) {
		panic(misuse("undeclared read of %s: declare it with %s when the processor is built", t, declaration("Read", t)))
	}
}

func (ctx *Context) needWrite(t *elementType) {
	switch {
	case ctx.rights == readAnything:
		panic(misuse("cannot write %s here, where the world is read-only: defer a Set", t))
	case ctx.rights == asDeclared && !ctx.proc.writes.has(int(t.ID)):
		panic(misuse("undeclared write of %s: declare it with %s when the processor is built", t, declaration("Write", t)))
	case ctx.parent != nil && t.serial():
		panic(t.notParallel())
	}
}

func declaration(access string, t *elementType) string {
	if t.Kind == KindResource {
		access += "Resource"
	}
	return "ecs." + access + "[" + t.GoType.Name() + "]"
}

// serial reports whether writing the type rules out parallel tasks.
func (t *elementType) serial() bool {
	return (t.Kind == KindShared || t.Kind == KindResource) && !t.concurrent
}

func (t *elementType) notParallel() error {
	return misuse("writing %s rules out parallel work: iterate with Chunks, use a Collector, or register the type as Concurrent", t)
}
