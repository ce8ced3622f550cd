package hotloop

import (
	"go/ast"
	"go/token"
	"go/types"
	"maps"
	"strings"
)

// flow follows values through one declared function and the literals in it, in the order of the source.
// It finds products that reach a sum unrounded, and writes that reach a package-level variable.
type flow struct {
	*checker
	variables map[types.Object]traces
	// signature and summary are those of the innermost function.
	signature *types.Signature
	summary   *summary
}

// function follows a body, and fills in its summary.
func (f flow) function(body *ast.BlockStmt, signature *types.Signature, s *summary) {
	f.signature, f.summary = signature, s
	for i, parameter := range parametersOf(signature) {
		f.variables[parameter] = traces{{From: origin{Kind: fromParameter, Text: position(i), function: s}}}
	}
	f.statements(body.List)
}

// parametersOf lists the receiver, if there is one, and the parameters.
func parametersOf(signature *types.Signature) (all []*types.Var) {
	if signature.Recv() != nil {
		all = append(all, signature.Recv())
	}
	for parameter := range signature.Params().Variables() {
		all = append(all, parameter)
	}
	return all
}

// literal follows a function literal where it stands, since it sees the variables around it.
func (f flow) literal(literal *ast.FuncLit) {
	signature := f.signatureOf(literal)
	if f.summaries[literal] != nil || signature == nil {
		return
	}
	f.summaries[literal] = &summary{}
	if _, isRoot := f.roots[literal]; !isRoot {
		f.branch(func() { f.function(literal.Body, signature, f.summaries[literal]) })
		return
	}
	// The engine calls it later, so the products that it captures have been stored, and thereby rounded.
	f.variables = maps.Clone(f.variables)
	for variable, value := range f.variables {
		f.variables[variable] = value.without(func(t trace) bool { return t.From.Kind == fromProduct })
	}
	f.function(literal.Body, signature, f.summaries[literal])
}

// branch follows code that may not run. Afterwards a variable may have its old value or its new one.
func (f flow) branch(follow func()) {
	before := maps.Clone(f.variables)
	follow()
	for variable, value := range before {
		f.variables[variable] = f.variables[variable].union(value)
	}
}

func (f flow) statements(list []ast.Stmt) {
	for _, statement := range list {
		ast.Inspect(statement, f.visit)
	}
}

// visit follows one node, and reports whether its children are still to be followed.
func (f flow) visit(n ast.Node) bool {
	switch n := n.(type) {
	case *ast.BlockStmt:
		f.branch(func() { f.statements(n.List) })
	case *ast.CaseClause:
		f.values(n.List)
		f.branch(func() { f.statements(n.Body) })
	case *ast.AssignStmt:
		f.assignment(n)
	case *ast.ValueSpec:
		for i, value := range f.spread(n.Values, len(n.Names)) {
			f.store(n, f.locate(n.Names[i]), value)
		}
	case *ast.IncDecStmt:
		to := f.locate(n.X)
		f.store(n, to, f.arithmetic(n, token.ADD, operand{n.X, to.value}, operand{expr: n.X}))
	case *ast.SendStmt:
		f.store(n, f.locate(n.Chan).follow(item), f.locate(n.Value).value)
	case *ast.RangeStmt:
		f.rangeLoop(n)
	case *ast.ReturnStmt:
		f.results(n)
	case ast.Expr:
		f.locate(n)
	default:
		return true
	}
	return false
}

func (f flow) assignment(n *ast.AssignStmt) {
	if n.Tok == token.ASSIGN || n.Tok == token.DEFINE {
		for i, value := range f.spread(n.Rhs, len(n.Lhs)) {
			f.store(n, f.locate(n.Lhs[i]), value)
		}
		return
	}
	// The assigning operators are declared in the order of the plain ones.
	to, operator := f.locate(n.Lhs[0]), n.Tok-token.ADD_ASSIGN+token.ADD
	f.store(n, to, f.arithmetic(n, operator, operand{n.Lhs[0], to.value}, f.operand(n.Rhs[0])))
}

func (f flow) values(expressions []ast.Expr) (values []traces) {
	for _, e := range expressions {
		values = append(values, f.locate(e).value)
	}
	return values
}

// spread returns the n values of a list of expressions, or of one that has several.
func (f flow) spread(expressions []ast.Expr, n int) []traces {
	values := f.values(expressions)
	if len(values) != 1 || n == 1 {
		return values
	}
	several := make([]traces, n)
	if _, isCall := ast.Unparen(expressions[0]).(*ast.CallExpr); !isCall {
		several[0] = values[0] // The other is an "ok".
		return several
	}
	for i := range several {
		several[i] = values[0].part(position(i))
	}
	return several
}

func (f flow) rangeLoop(loop *ast.RangeStmt) {
	each := f.locate(loop.X).follow(elementPath(f.TypesInfo.TypeOf(loop.X)))
	if loop.Key != nil {
		f.store(loop, f.locate(loop.Key), nil)
	}
	if loop.Value != nil {
		f.store(loop, f.locate(loop.Value), each.value)
	}
	f.visit(loop.Body)
}

func (f flow) results(n *ast.ReturnStmt) {
	results := f.signature.Results()
	values := f.spread(n.Results, results.Len())
	for i := len(values); i < results.Len(); i++ {
		values = append(values, f.variables[results.At(i)])
	}
	for i, value := range values {
		f.summary.Results = f.summary.Results.union(value.under(position(i)))
	}
}

// store follows a write of a value to a place.
func (f flow) store(n ast.Node, to place, value traces) {
	f.write(n, to.owner, "")
	f.keep(to, value)
	if to.variable != nil && !strings.Contains(to.path, element) {
		overwritten := func(t trace) bool { return strings.HasPrefix(t.Path, to.path) }
		f.variables[to.variable] = f.variables[to.variable].without(overwritten).union(value.under(to.path))
	}
}

// keep notes that a place may hold a value, beside what it held.
func (f flow) keep(to place, value traces) {
	if to.variable == nil {
		return
	}
	f.variables[to.variable] = f.variables[to.variable].union(value.under(to.path))
	for i, parameter := range parametersOf(f.signature) {
		if parameter == to.variable && strings.Contains(to.path, pointee) {
			f.summary.Stores = f.summary.Stores.union(value.under(position(i) + to.path))
		}
	}
}

// write follows a write through a reference. By names the function that makes it, if it is not made here.
func (f flow) write(n ast.Node, reference traces, by string) {
	if len(reference) == 0 || f.waived(n) {
		return
	}
	for _, t := range reference {
		switch t.From.Kind {
		case fromGlobal:
			f.find(n, fault{Rule: sharedWrite, Cause: t.From.Text + by})
		case fromParameter:
			t.From.function.Writes = t.From.function.Writes.union(traces{t})
		}
	}
}
