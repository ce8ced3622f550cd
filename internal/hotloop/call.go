package hotloop

import (
	"go/ast"
	"go/types"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

var builtinRules = map[string]rule{
	"make": allocation, "new": allocation, "append": growth, "delete": lookup, "print": logging, "println": logging,
}

func (w *walker) call(call *ast.CallExpr, at depth) {
	fun := ast.Unparen(call.Fun)
	arguments, sound := call.Args, true
	switch callee := typeutil.Callee(w.TypesInfo, call).(type) {
	case *types.Builtin:
		if callee.Name() == "panic" { // it runs once, and ends the tick
			at = min(at, inProcessor)
		}
		w.flag(call, at, builtinRules[callee.Name()], callee.Name())
		sound = false
	case *types.Func:
		if recv := callee.Signature().Recv(); recv != nil && types.IsInterface(recv.Type()) && functionRule(callee) <= allowed {
			w.flag(call, at, indirectCall, callee.Name()+" is an interface method")
		} else {
			sound = w.enter(call, callee, at)
		}
		if strings.HasPrefix(nameOf(callee), "slices.Sorted") {
			arguments = w.pastMapOrder(arguments)
		}
		if nameOf(callee) == "sync.Once.Do" && w.buildsTable(arguments[len(arguments)-1], at) {
			arguments = nil
		}
	default:
		w.callValue(call, callee, at)
	}
	if selector, ok := fun.(*ast.SelectorExpr); ok {
		w.walk(selector.X, at)
	} else if _, name := fun.(*ast.Ident); !name && typeutil.Callee(w.TypesInfo, call) == nil {
		w.walk(fun, at)
	}
	if sound { // one finding for a call is enough
		w.boxArguments(call, at)
	}
	for _, argument := range arguments {
		w.walk(argument, at)
	}
}

// enter checks a use of a declared function, and reports whether it found nothing at this place.
func (w *walker) enter(use ast.Node, fn *types.Func, at depth) bool {
	fn = fn.Origin()
	r := functionRule(fn)
	if r == differingMath {
		w.report(use, fault{r, nameOf(fn), mathRemedy(nameOf(fn))})
		return false
	}
	if r != unlisted {
		w.flag(use, at, r, nameOf(fn))
		return r == allowed
	}
	if body := w.bodies[fn]; body != nil {
		if !w.waived(use) {
			w.function(body, at)
		}
		return true
	}
	// A root is checked in its own package.
	kind, checked := rootOf(fn.Signature())
	if hasParameter(fn.Signature(), "Chunk") {
		kind, checked = processor, true
	}
	var known faults
	if fn.Pkg() == nil || fn.Pkg() == w.Pkg || !w.ImportObjectFact(fn, &known) {
		return true
	}
	f := known.At[at]
	if f.Cause == "" || (checked && (f == known.At[kind.depth()] || f == known.At[inHook]) && at != perEntity) {
		return true
	}
	w.report(use, fault{f.Rule, nameOf(fn) + ": " + f.Cause, f.Remedy})
	return false
}

// callValue checks a conversion, or a call of something that is not a declared function.
func (w *walker) callValue(call *ast.CallExpr, callee types.Object, at depth) {
	literal, immediate := ast.Unparen(call.Fun).(*ast.FuncLit)
	switch fun := w.TypesInfo.Types[call.Fun]; {
	case fun.IsType():
		from := w.TypesInfo.TypeOf(call.Args[0])
		if isString(fun.Type) != isString(from) && w.TypesInfo.Types[call].Value == nil && !types.IsInterface(fun.Type) {
			w.flag(call, at, allocation, "a string conversion")
		}
		w.checkBoxing(fun.Type, call.Args[0], at)
	case immediate:
		w.local[literal] = true
	case w.bodies[callee] != nil:
		if !w.waived(call) {
			w.function(w.bodies[callee], at)
		}
	case !w.yields[callee]:
		w.flag(call, at, indirectCall, types.ExprString(call.Fun)+" is a function value")
	}
}

func (w *walker) boxArguments(call *ast.CallExpr, at depth) {
	signature, ok := underlying(w.TypesInfo.TypeOf(call.Fun)).(*types.Signature)
	if !ok || call.Ellipsis.IsValid() || signature.Params().Len() == 0 || w.TypesInfo.Types[call.Fun].IsType() {
		return
	}
	last := signature.Params().Len() - 1
	for i, argument := range call.Args {
		to := signature.Params().At(min(i, last)).Type()
		if rest, ok := to.(*types.Slice); ok && i >= last && signature.Variadic() {
			to = rest.Elem()
		}
		w.checkBoxing(to, argument, at)
	}
}

// pastMapOrder skips the maps.Keys in slices.Sorted(maps.Keys(m)), whose order is then fixed.
func (w *walker) pastMapOrder(arguments []ast.Expr) []ast.Expr {
	if inner, ok := ast.Unparen(arguments[0]).(*ast.CallExpr); ok {
		if fn := typeutil.StaticCallee(w.TypesInfo, inner); fn != nil && functionRule(fn) == mapOrder {
			return append(inner.Args[:len(inner.Args):len(inner.Args)], arguments[1:]...)
		}
	}
	return arguments
}

// buildsTable walks the argument of a sync.Once and returns true, if that uses no local variable from outside. What
// it writes is then the same whichever shard comes first, so it may write to package-level variables.
func (w *walker) buildsTable(fn ast.Expr, at depth) bool {
	for n := range ast.Preorder(fn) {
		name, _ := n.(*ast.Ident)
		v, ok := w.TypesInfo.Uses[name].(*types.Var)
		if ok && !v.IsField() && v.Parent() != v.Pkg().Scope() && (v.Pos() < fn.Pos() || v.Pos() >= fn.End()) {
			return false
		}
	}
	w.newWalker(func(n ast.Node, f fault) {
		if f.Rule != sharedWrite {
			w.onFault(n, f)
		}
	}).walk(fn, at)
	return true
}
