package hotloop

import (
	"go/ast"
	"go/token"
	"go/types"
)

// walker follows code from function to function, and hands what breaks a rule to onFault.
type walker struct {
	*checker
	onFault func(ast.Node, fault)
	done    bool
	visited map[visit]bool
	local   map[*ast.FuncLit]bool // literals that do not escape, and so are not allocated
	yields  map[types.Object]bool // the yield parameters of iterators, which the compiler inlines
}

// visit is a function with how often it runs. The same function may be harmless outside a loop and faulty inside one.
type visit struct {
	function ast.Node
	at       depth
}

func (c *checker) newWalker(sink func(ast.Node, fault)) *walker {
	return &walker{
		checker: c, onFault: sink,
		visited: map[visit]bool{}, local: map[*ast.FuncLit]bool{}, yields: map[types.Object]bool{},
	}
}

// flag reports a finding if its rule holds at this depth.
func (w *walker) flag(n ast.Node, at depth, r rule, cause string) {
	if r > allowed && (at == perEntity || r.everywhere()) {
		w.report(n, fault{Rule: r, Cause: cause})
	}
}

func (w *walker) report(n ast.Node, f fault) {
	if !w.waived(n) {
		w.onFault(n, f)
	}
}

func (w *walker) function(fn ast.Node, at depth) {
	signature := w.signatureOf(fn)
	if signature == nil {
		return
	}
	if at != inHook && hasParameter(signature, "Chunk") {
		at = max(at, inChunk)
	}
	if w.visited[visit{fn, at}] {
		return
	}
	w.visited[visit{fn, at}] = true
	switch fn := fn.(type) {
	case *ast.FuncDecl:
		w.walk(fn.Body, at)
	case *ast.FuncLit:
		if yieldOf(signature) != nil {
			w.yields[signature.Params().At(0)] = true
		}
		w.walk(fn.Body, at)
	}
}

func (w *walker) walk(root ast.Node, at depth) {
	if root != nil {
		ast.Inspect(root, func(n ast.Node) bool { return n != nil && !w.done && w.node(n, at) })
	}
}

// node checks one node, and reports whether its children are still to be walked.
func (w *walker) node(n ast.Node, at depth) bool {
	for _, f := range w.findings[n] {
		w.report(n, f)
	}
	switch n := n.(type) {
	case *ast.RangeStmt:
		w.rangeLoop(n, at)
		return false
	case *ast.ForStmt:
		w.forLoop(n, at)
		return false
	case *ast.CallExpr:
		w.call(n, at)
		return false
	case *ast.FuncLit:
		if !w.local[n] && yieldOf(w.TypesInfo.TypeOf(n)) == nil {
			w.flag(n, at, allocation, "a closure")
		}
		w.function(n, at)
		return false
	case *ast.Ident: // a function that is passed on, say to Run or Parallel
		if fn, ok := w.TypesInfo.Uses[n].(*types.Func); ok {
			w.enter(n, fn, at)
		} else if body := w.bodies[w.TypesInfo.Uses[n]]; body != nil {
			w.function(body, min(at, inChunk))
		}
	case *ast.GoStmt:
		w.flag(n, at, goroutine, "a go statement")
	case *ast.AssignStmt:
		w.assignment(n, at)
	case *ast.ValueSpec:
		for i := range min(len(n.Names), len(n.Values)) {
			w.store(n.Names[i], n.Values[i], at)
		}
	default:
		if at == perEntity {
			w.operation(n)
		}
	}
	return true
}

func (w *walker) rangeLoop(loop *ast.RangeStmt, at depth) {
	over := w.TypesInfo.TypeOf(loop.X)
	items := itemDepth(over)
	if call, ok := ast.Unparen(loop.X).(*ast.CallExpr); ok && w.isLength(call) {
		items = w.lengthDepth(call)
	}
	switch underlying(over).(type) {
	case *types.Map:
		w.flag(loop, at, mapOrder, "a range over a map")
	case *types.Chan:
		w.flag(loop, at, locking, "a range over a channel")
	}
	w.walk(loop.X, at)
	if at >= inChunk && (items != inChunk || at == perEntity) {
		items = perEntity
	}
	if at == inHook {
		items = inHook
	}
	w.walk(loop.Body, items)
}

func (w *walker) forLoop(loop *ast.ForStmt, at depth) {
	w.walk(loop.Init, at)
	if at == inChunk {
		at = perEntity
	}
	if loop.Cond != nil {
		ast.Inspect(loop.Cond, func(n ast.Node) bool {
			if call, ok := n.(*ast.CallExpr); ok && at != inHook && w.isLength(call) {
				at = max(at, w.lengthDepth(call))
			}
			return true
		})
		w.walk(loop.Cond, at)
	}
	w.walk(loop.Post, at)
	w.walk(loop.Body, at)
}

func (w *walker) isLength(call *ast.CallExpr) bool {
	id, ok := call.Fun.(*ast.Ident)
	return ok && w.TypesInfo.Uses[id] == types.Universe.Lookup("len")
}

func (w *walker) lengthDepth(call *ast.CallExpr) depth {
	return itemDepth(w.TypesInfo.TypeOf(call.Args[0]))
}

// underlying also looks through a type parameter, to the first type that it allows.
func underlying(t types.Type) types.Type {
	if t == nil {
		return nil
	}
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		for embedded := range param.Underlying().(*types.Interface).EmbeddedTypes() {
			if union, ok := embedded.(*types.Union); ok {
				return union.Term(0).Type().Underlying()
			}
		}
		return param
	}
	return t.Underlying()
}

func (w *walker) assignment(n *ast.AssignStmt, at depth) {
	if n.Tok == token.ADD_ASSIGN && isString(w.TypesInfo.TypeOf(n.Lhs[0])) {
		w.flag(n, at, allocation, "joining strings")
	}
	for i := 0; len(n.Lhs) == len(n.Rhs) && i < len(n.Lhs); i++ {
		w.store(n.Lhs[i], n.Rhs[i], at)
	}
}

func (w *walker) store(to, value ast.Expr, at depth) {
	w.checkBoxing(w.TypesInfo.TypeOf(to), value, at)
	if id, ok := to.(*ast.Ident); ok {
		if literal, ok := w.bodies[w.TypesInfo.ObjectOf(id)].(*ast.FuncLit); ok {
			w.local[literal] = true
		}
	}
}

// checkBoxing flags a value that must be copied to the heap to go into an interface.
func (w *walker) checkBoxing(to types.Type, value ast.Expr, at depth) {
	if _, ok := underlying(to).(*types.Interface); !ok || w.TypesInfo.Types[value].Value != nil {
		return
	}
	switch t := underlying(w.TypesInfo.TypeOf(value)).(type) {
	case nil, *types.Interface, *types.Pointer, *types.Map, *types.Chan, *types.Signature, *types.Tuple:
	default:
		if s, isStruct := t.(*types.Struct); !w.TypesInfo.Types[value].IsNil() && (!isStruct || s.NumFields() > 0) {
			w.flag(value, at, allocation, "a value put in an interface")
		}
	}
}

// operation checks the expressions and statements that only matter in a per-entity loop.
func (w *walker) operation(n ast.Node) {
	switch n := n.(type) {
	case *ast.CompositeLit:
		switch underlying(w.TypesInfo.TypeOf(n)).(type) {
		case *types.Slice, *types.Map:
			w.report(n, fault{Rule: allocation, Cause: "a slice or map literal"})
		}
	case *ast.UnaryExpr:
		if _, literal := ast.Unparen(n.X).(*ast.CompositeLit); literal && n.Op == token.AND {
			w.report(n, fault{Rule: allocation, Cause: "the address of a literal"})
		} else if n.Op == token.ARROW {
			w.report(n, fault{Rule: locking, Cause: "a channel receive"})
		}
	case *ast.BinaryExpr:
		if value := w.TypesInfo.Types[n]; n.Op == token.ADD && value.Value == nil && isString(value.Type) {
			w.report(n, fault{Rule: allocation, Cause: "joining strings"})
		}
	case *ast.IndexExpr:
		if _, isMap := underlying(w.TypesInfo.TypeOf(n.X)).(*types.Map); isMap && w.TypesInfo.Types[n.X].IsValue() {
			w.report(n, fault{Rule: lookup, Cause: "indexing a map"})
		}
	case *ast.SendStmt:
		w.report(n, fault{Rule: locking, Cause: "a channel send"})
	}
}

func isString(t types.Type) bool {
	basic, ok := underlying(t).(*types.Basic)
	return ok && basic.Info()&types.IsString != 0
}
