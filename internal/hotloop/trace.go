package hotloop

import (
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"
)

// A path leads from a value to a part of it. It is a run of steps, each of which ends in a slash:
// a field's name, a position in a list of parameters or results, or one of these.
const (
	pointee = "*/"
	element = "[]/"
	// item is an element of a slice, a map or a channel, which are references.
	item = pointee + element
)

// Bounds on what is followed, so that recursive types and huge functions stay cheap.
const (
	maxSteps  = 10
	maxTraces = 64
)

func position(i int) string { return strconv.Itoa(i) + "/" }

// originKind is what makes a value worth following.
type originKind int

const (
	// fromProduct is a float that was multiplied and not rounded since.
	fromProduct originKind = iota
	// fromGlobal is a reference to memory that a package-level variable holds.
	fromGlobal
	// fromParameter is whatever the caller passed.
	fromParameter
)

// origin is where a value comes from. Its exported fields go into facts.
type origin struct {
	Kind originKind
	// Text is a product with its place, the name of a variable, or a path from the list of parameters.
	Text string

	node     ast.Node // a product, or the call that brought it from another package
	function *summary // whose parameter it is
}

// trace says that the part of a value at a path has an origin.
type trace struct {
	Path string
	From origin
}

// traces is all that is known of a value. It never changes once it is shared.
type traces []trace

func (ts traces) union(others traces) traces {
	ts = slices.Clip(ts)
	for _, t := range others {
		if len(ts) < maxTraces && strings.Count(t.Path, "/") <= maxSteps && !slices.Contains(ts, t) {
			ts = append(ts, t)
		}
	}
	return ts
}

func (ts traces) without(drop func(trace) bool) traces {
	if !slices.ContainsFunc(ts, drop) {
		return ts
	}
	return slices.DeleteFunc(slices.Clone(ts), drop)
}

// under returns the traces of a value that has this one at a path.
func (ts traces) under(path string) (outer traces) {
	for _, t := range ts {
		outer = append(outer, trace{path + t.Path, t.From})
	}
	return outer
}

// part returns the traces of the part at a path. A part of a parameter or of a package's memory is one too.
func (ts traces) part(path string) (inner traces) {
	for _, t := range ts {
		if rest, ok := strings.CutPrefix(t.Path, path); ok {
			inner = append(inner, trace{rest, t.From})
			continue
		}
		rest, ok := strings.CutPrefix(path, t.Path)
		if t.From.Kind == fromParameter {
			t.From.Text += rest
			ok = ok && strings.Count(t.From.Text, "/") <= maxSteps
		}
		if ok && t.From.Kind != fromProduct {
			inner = append(inner, trace{"", t.From})
		}
	}
	return inner
}

// whole returns the traces of the value itself, without those of its parts.
func (ts traces) whole() traces { return ts.without(func(t trace) bool { return t.Path != "" }) }

// place is what an expression stands for.
type place struct {
	value traces
	// owner is the reference through which the place is reached, so a write goes to that one's memory.
	owner traces
	// variable and path name the place, if it is reached from a local variable.
	variable types.Object
	path     string
	// target is set for an address.
	target *place
}

// follow returns the place at a path from this one.
func (p place) follow(path string) place {
	for step := range strings.SplitAfterSeq(path, "/") {
		switch {
		case step == pointee && p.target != nil:
			p = *p.target
		case step == pointee:
			p = place{value: p.value.part(step), owner: p.value.whole(), variable: p.variable, path: p.path + step}
		case step != "":
			p = place{value: p.value.part(step), owner: p.owner, variable: p.variable, path: p.path + step}
		}
	}
	return p
}

func (p place) address() place {
	return place{value: p.value.under(pointee).union(p.owner), target: &p}
}
