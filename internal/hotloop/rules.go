package hotloop

import (
	"cmp"
	"go/types"
	"slices"
	"strings"
)

// rule is one clause of the contract.
type rule int

const (
	unlisted rule = iota
	allowed

	allocation
	growth
	lookup
	reflection
	logging
	formatting
	inputOutput
	locking
	indirectCall

	wallClock
	globalRandom
	goroutine
	mapOrder
	sharedWrite
	fusion
	differingMath
)

var ruleTexts = map[rule]struct{ name, remedy string }{
	allocation:    {"allocation", "make it once, in the builder"},
	growth:        {"container growth", "write into space made before the loop"},
	lookup:        {"map or name look-up", "resolve it before the loop, or index a slice"},
	reflection:    {"reflection", "use the type itself"},
	logging:       {"logging", "count in the loop and log after it"},
	formatting:    {"formatting", "keep the numbers and format them after the loop"},
	inputOutput:   {"I/O", "load it as an asset, or emit a record"},
	locking:       {"locking", "give each task its own value with an ecs.Collector"},
	indirectCall:  {"indirect call", "call a concrete function, or switch on a kind"},
	wallClock:     {"wall clock", "use ctx.Tick and ctx.Delta"},
	globalRandom:  {"global random source", "use ctx.Rand"},
	goroutine:     {"goroutine", "use Query.Parallel or Context.Parallel"},
	mapOrder:      {"map order", "range over a slice, or over sorted keys"},
	sharedWrite:   {"write to a package-level variable", "keep state in a fragment or a resource, and scratch space in the processor's builder"},
	fusion:        {"fusable expression", "convert the product to its own type before it is added"},
	differingMath: {"maths that differs among CPUs", "build it from the functions of package portable"},
}

// everywhere reports whether the rule guards determinism, and so holds outside loops too.
func (r rule) everywhere() bool { return r >= wallClock }

func (r rule) name() string { return ruleTexts[r].name }

func (f fault) message(within root) string {
	place := "a per-entity loop"
	if f.Rule.everywhere() {
		place = within.String()
	}
	return f.Rule.name() + " in " + place + " (" + f.Cause + "): " + cmp.Or(f.Remedy, ruleTexts[f.Rule].remedy)
}

const module = "github.com/throng-sim/throng"

// isEngine reports whether a package's calls are the engine's own, which are made for hot loops.
func isEngine(pkg *types.Package) bool {
	if pkg == nil {
		return false
	}
	rest, ok := strings.CutPrefix(pkg.Path(), module)
	return ok && (slices.Contains([]string{"", "/ecs", "/signals", "/shard", "/shard/space"}, rest) || strings.HasPrefix(rest, "/internal/"))
}

// packageRule judges all the functions of a package whose purpose is known.
func packageRule(pkg *types.Package) rule {
	switch path := pkg.Path(); path {
	case "math", "math/bits", "math/cmplx", "cmp", "sync/atomic", "unicode", "unicode/utf8", "runtime", "math/rand", "math/rand/v2", module + "/portable":
		return allowed
	case "fmt", "text/template", "encoding/json":
		return formatting
	case "log", "log/slog", "github.com/rs/zerolog", "github.com/rs/zerolog/log", "go.uber.org/zap":
		return logging
	case "reflect":
		return reflection
	case "sync":
		return locking
	case "crypto/rand":
		return globalRandom
	default:
		if first, _, _ := strings.Cut(path, "/"); slices.Contains([]string{"os", "io", "bufio", "net", "syscall", "database"}, first) {
			return inputOutput
		}
		return unlisted
	}
}

// slowEngineCalls are the engine's functions that are meant for builders and set-up.
var slowEngineCalls = map[string]rule{
	"ecs.NewBundle": allocation, "ecs.Bundle.With": allocation, "ecs.Bundle.WithJSON": allocation,
	"ecs.Bundle.Merge": allocation, "ecs.Bundle.Without": allocation, "ecs.Bundle.Value": allocation,
	"ecs.ValueIn": allocation, "ecs.View.Types": allocation, "ecs.Text.String": allocation,
	"ecs.Query.AppendEntities": growth, "ecs.Entity.String": formatting, "ecs.Context.Log": logging,
	"ecs.Registry.Lookup": lookup, "ecs.Bridge.Object": lookup, "ecs.Bridge.Entity": lookup,
	"signals.Of": lookup, "signals.Named": lookup,
}

// functionRule judges a function by its name. For an unlisted one, its body decides.
func functionRule(fn *types.Func) rule {
	if fn.Pkg() == nil {
		return unlisted
	}
	if isEngine(fn.Pkg()) {
		return max(allowed, slowEngineCalls[nameOf(fn)])
	}
	if differs(fn) {
		return differingMath
	}
	name, plain := fn.Name(), fn.Signature().Recv() == nil
	startsWith := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) })
	}
	switch fn.Pkg().Path() {
	case "time":
		if plain && startsWith("Now", "Since", "Until", "Sleep", "After", "Tick", "NewTi") {
			return wallClock
		}
	case "math/rand", "math/rand/v2":
		if plain && startsWith("New") {
			return allocation
		} else if plain {
			return globalRandom
		}
	case "maps":
		if name == "Keys" || name == "Values" || name == "All" {
			return mapOrder
		}
	case "sync":
		switch name {
		case "Go":
			return goroutine
		case "Range":
			return mapOrder
		}
	case "strconv":
		if startsWith("Itoa", "Format", "Append", "Quote") {
			return formatting
		}
	}
	return packageRule(fn.Pkg())
}

// nameOf returns "package.Function" or "package.Type.Method".
func nameOf(fn *types.Func) string {
	name := fn.Name()
	if recv := fn.Signature().Recv(); recv != nil {
		if t := named(recv.Type()); t != nil {
			name = t.Name() + "." + name
		}
	}
	if fn.Pkg() == nil {
		return name
	}
	return fn.Pkg().Name() + "." + name
}

// named returns the name of a type or of what it points to.
func named(t types.Type) *types.TypeName {
	if p, ok := types.Unalias(t).(*types.Pointer); ok {
		t = p.Elem()
	}
	if n, ok := types.Unalias(t).(*types.Named); ok {
		return n.Obj()
	}
	return nil
}

func isEngineType(t types.Type, names ...string) bool {
	n := named(t)
	return n != nil && isEngine(n.Pkg()) && slices.Contains(names, n.Name())
}

// hasParameter reports whether a function has a parameter of one of the engine's types.
func hasParameter(signature *types.Signature, name string) bool {
	if signature == nil {
		return false
	}
	for param := range signature.Params().Variables() {
		if isEngineType(param.Type(), name) {
			return true
		}
	}
	return false
}

// yieldOf returns the signature of an iterator's yield function, or nil for any other type.
func yieldOf(t types.Type) *types.Signature {
	iterator, ok := t.Underlying().(*types.Signature)
	if !ok || iterator.Params().Len() != 1 || iterator.Results().Len() != 0 {
		return nil
	}
	yield, ok := iterator.Params().At(0).Type().Underlying().(*types.Signature)
	if !ok || yield.Results().Len() != 1 {
		return nil
	}
	return yield
}

// itemDepth returns the depth of a loop over a slice or an iterator, going by what it holds.
func itemDepth(t types.Type) depth {
	var item types.Type
	if slice, ok := t.Underlying().(*types.Slice); ok {
		item = slice.Elem()
	} else if yield := yieldOf(t); yield != nil && yield.Params().Len() > 0 {
		item = yield.Params().At(0).Type()
	}
	switch {
	case isEngineType(item, "Chunk"):
		return inChunk
	case isEngineType(item, "Entity", "Handle", "Row", "Mail", "Delivery", "Neighbour"):
		return perEntity
	}
	return inProcessor
}
