package ecs

import "unsafe"

// guard says what a world allows at the moment, and turns what it does not into a panic that names the remedy.
type guard struct {
	gate   uint64 // slotTable.base, or shut while direct access is not allowed
	locks  int    // while positive, no structural change
	closed bool
}

// shut is a gate that makes every entity look foreign, which sends accessors to their slow path.
const shut = 1 << 62

func (g *guard) needOpen() {
	if g.closed {
		panic("ecs: the world is closed: drop its entities, views and queries when you close it")
	}
}

// needAccess panics if code reaches around its context while others may run beside it.
func (g *guard) needAccess() {
	if g.gate == shut {
		g.needOpen()
		panic("ecs: undeclared access to the world during processing: go through the context, or make the processor exclusive")
	}
}

func (g *guard) needUnlocked(action string) {
	if g.locks != 0 {
		g.refuse(action, nil)
	}
}

func (g *guard) refuse(action string, what interface{ String() string }) {
	g.needOpen()
	if what != nil {
		action += " " + what.String()
	}
	panic(misuse("cannot %s during processing: defer it through ctx.Defer(), or do it in an exclusive processor, outside its loops", action))
}

// memoryCheck, if set, is told that memory is about to be taken. It may panic.
type memoryCheck func(bytes int)

func (check memoryCheck) ask(bytes int) {
	if check != nil {
		check(bytes)
	}
}

// appendWithin is append for a slice that a runaway simulation could grow without end.
func appendWithin[T any](need memoryCheck, s []T, v T) []T {
	if len(s) == cap(s) {
		need.ask((len(s) + len(s)/4) * int(unsafe.Sizeof(v)))
	}
	return append(s, v)
}
