package hotloop

import (
	"go/ast"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// summary is what a function does with values, as far as its callers must know.
type summary struct {
	// Adds are the parts of its parameters that reach a sum, and Writes the references that it writes through.
	Adds, Writes traces
	// Results has paths from the list of results, and Stores from the list of parameters.
	Results, Stores traces
}

func (*summary) AFact() {}

func (s *summary) String() string { return strconv.Itoa(len(s.Adds)+len(s.Writes)) + " effects" }

// exportSummary tells other packages about a function.
func (c *checker) exportSummary(fn *types.Func) {
	s := c.summaryOf(fn)
	if len(s.Adds)+len(s.Writes)+len(s.Results)+len(s.Stores) == 0 {
		return
	}
	plain := func(ts traces) (stripped traces) {
		for _, t := range ts {
			stripped = append(stripped, trace{t.Path, origin{Kind: t.From.Kind, Text: t.From.Text}})
		}
		return stripped
	}
	c.ExportObjectFact(fn, &summary{plain(s.Adds), plain(s.Writes), plain(s.Results), plain(s.Stores)})
}

// summaryOf follows a function of this package at the first call. Within a recursion, the summary is what is known so far.
func (c *checker) summaryOf(fn *types.Func) *summary {
	fn = fn.Origin()
	if s := listedSummary(fn); s != nil {
		return s
	}
	declaration, local := c.bodies[fn].(*ast.FuncDecl)
	if !local {
		s := &summary{}
		if fn.Pkg() != nil && fn.Pkg() != c.Pkg {
			c.ImportObjectFact(fn, s)
		}
		return s
	}
	if c.summaries[declaration] == nil {
		c.summaries[declaration] = &summary{}
		flow{checker: c, variables: map[types.Object]traces{}}.function(declaration.Body, fn.Signature(), c.summaries[declaration])
	}
	return c.summaries[declaration]
}

// followedPackages are those of the standard library that are summarised from their source. In the
// others, a write through a parameter is mostly to a cache that changes no result.
var followedPackages = []string{"bytes", "container/list", "container/ring", "maps", "math/big", "slices"}

// listedSummary describes a function that works by reflection, through an interface or in assembly. It returns nil for others.
func listedSummary(fn *types.Func) *summary {
	if fn.Pkg() == nil {
		return nil
	}
	name, method := nameOf(fn), fn.Signature().Recv() != nil
	parameter := func(i int) traces { return traces{{From: origin{Kind: fromParameter, Text: position(i)}}} }
	first := &summary{Writes: parameter(0)}
	switch path := fn.Pkg().Path(); {
	case name == "math.Dim" || name == "math.Modf":
		return &summary{Adds: parameter(0).union(parameter(1))}
	case path == "sync/atomic" || strings.HasPrefix(name, "sync.Map."):
		first.Results = parameter(0).part(pointee).under(position(0))
		if strings.HasPrefix(fn.Name(), "Load") && !strings.HasPrefix(fn.Name(), "LoadOr") && !strings.HasPrefix(fn.Name(), "LoadAnd") || fn.Name() == "Range" {
			first.Writes = nil
		}
		return first
	case path == "container/heap", strings.HasPrefix(path, "math/rand") && method, strings.HasPrefix(name, "strings.Builder.Write"),
		path == "sort" && slices.Contains([]string{"Sort", "Stable", "Slice", "SliceStable", "Ints", "Strings", "Float64s"}, fn.Name()):
		return first
	case (fn.Name() == "Decode" || fn.Name() == "Unmarshal") && fn.Signature().Params().Len() > 0:
		all := parametersOf(fn.Signature())
		if types.IsInterface(all[len(all)-1].Type()) {
			return &summary{Writes: parameter(len(all) - 1)}
		}
	}
	return nil
}

// call follows a call or a conversion. Several results are under their positions.
func (f flow) call(call *ast.CallExpr) traces {
	if typed := f.TypesInfo.Types[call.Fun]; typed.IsType() {
		value := f.locate(call.Args[0]).value
		if isFloat(typed.Type) {
			return nil // The conversion rounds.
		}
		return value
	}
	callee := typeutil.Callee(f.TypesInfo, call)
	if builtin, ok := callee.(*types.Builtin); ok {
		return f.builtin(call, builtin.Name())
	}
	name, s, arguments := f.callee(call, callee)
	signature, ok := underlying(f.TypesInfo.TypeOf(call.Fun)).(*types.Signature)
	if !ok {
		return nil
	}
	results := f.apply(call, name, s, append(arguments, f.arguments(call, signature)...))
	if signature.Results().Len() == 1 {
		return results.part(position(0))
	}
	return results
}

// callee returns the name and the summary of what is called, and its receiver if it has one.
func (f flow) callee(call *ast.CallExpr, callee types.Object) (name string, s *summary, receiver []place) {
	fun := ast.Unparen(call.Fun)
	if fn, ok := callee.(*types.Func); ok {
		if selector, ok := fun.(*ast.SelectorExpr); ok {
			if selection := f.TypesInfo.Selections[selector]; selection != nil && selection.Kind() == types.MethodVal {
				receiver = []place{f.receiver(selector, selection)}
			}
		}
		return nameOf(fn), f.summaryOf(fn), receiver
	}
	f.locate(fun)
	for _, literal := range []ast.Node{fun, f.bodies[callee]} {
		if s := f.summaries[literal]; s != nil {
			return types.ExprString(fun), s, nil
		}
	}
	return "", &summary{}, nil
}

// arguments returns one place for each parameter.
func (f flow) arguments(call *ast.CallExpr, signature *types.Signature) (places []place) {
	if len(call.Args) == 1 {
		if tuple, ok := f.TypesInfo.TypeOf(call.Args[0]).(*types.Tuple); ok {
			for _, value := range f.spread(call.Args, tuple.Len()) {
				places = append(places, place{value: value})
			}
		}
	}
	for i := len(places); i < len(call.Args); i++ {
		places = append(places, f.locate(call.Args[i]))
	}
	if last := signature.Params().Len() - 1; signature.Variadic() && !call.Ellipsis.IsValid() {
		var rest traces
		for _, p := range places[last:] {
			rest = rest.union(p.value.under(item))
		}
		places = append(places[:last], place{value: rest})
	}
	return places
}

// apply does to the arguments what a summary says, and returns the results.
func (f flow) apply(call ast.Node, name string, s *summary, arguments []place) traces {
	at := func(path string) place {
		first, rest, _ := strings.Cut(path, "/")
		if i, err := strconv.Atoi(first); err == nil && i < len(arguments) {
			return arguments[i].follow(rest)
		}
		return place{}
	}
	resolve := func(t trace) traces {
		if t.From.Kind == fromParameter && (t.From.function == nil || t.From.function == s) {
			return at(t.From.Text).value
		}
		if t.From.Kind == fromProduct && t.From.node == nil {
			t.From.node = call
		}
		return traces{{From: t.From}}
	}
	for _, t := range s.Adds {
		f.add(call, resolve(t))
	}
	for _, t := range s.Writes {
		f.write(call, resolve(t).whole(), ", by "+name)
	}
	var results traces
	for _, t := range s.Results {
		results = results.union(resolve(t).under(t.Path))
	}
	for _, t := range s.Stores {
		f.keep(at(t.Path), resolve(t))
	}
	return results
}

func (f flow) builtin(call *ast.CallExpr, name string) traces {
	values := f.values(call.Args)
	switch name {
	case "delete", "clear", "copy", "close":
		f.write(call, values[0].whole(), "")
	case "new":
		return values[0].under(pointee)
	case "append":
		// It fills the slice's spare room, unless a third index has taken that away.
		if slice, ok := ast.Unparen(call.Args[0]).(*ast.SliceExpr); ok && slice.Slice3 {
			values[0] = values[0].part(item).under(item)
		}
		f.write(call, values[0].whole(), "")
		for _, value := range values[1:] {
			if call.Ellipsis.IsValid() {
				value = value.part(item)
			}
			values[0] = values[0].union(value.under(item))
		}
		return values[0]
	}
	return nil
}
