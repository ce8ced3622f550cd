package hotloop

import (
	"go/ast"
	"go/token"
	"go/types"
)

// locate follows an expression, and returns what it stands for.
func (f flow) locate(e ast.Expr) place {
	typed := f.TypesInfo.Types[e]
	if e == nil || typed.Value != nil || typed.IsType() {
		return place{}
	}
	p := f.locateByKind(e)
	if basic, ok := underlying(typed.Type).(*types.Basic); ok && basic.Kind() != types.UnsafePointer {
		float := isFloat(typed.Type)
		p.value = p.value.without(func(t trace) bool { return !float || t.From.Kind == fromGlobal })
	}
	return p
}

func (f flow) locateByKind(e ast.Expr) place {
	switch e := e.(type) {
	case *ast.Ident:
		return f.variable(e)
	case *ast.ParenExpr:
		return f.locate(e.X)
	case *ast.TypeAssertExpr:
		return place{value: f.locate(e.X).value}
	case *ast.StarExpr:
		return f.locate(e.X).follow(pointee)
	case *ast.SelectorExpr:
		return f.selection(e)
	case *ast.IndexExpr:
		f.locate(e.Index)
		return f.locate(e.X).follow(elementPath(f.TypesInfo.TypeOf(e.X)))
	case *ast.SliceExpr:
		f.values([]ast.Expr{e.Low, e.High, e.Max})
		if elementPath(f.TypesInfo.TypeOf(e.X)) == element {
			return f.locate(e.X).address()
		}
		return f.locate(e.X)
	case *ast.UnaryExpr:
		return f.unary(e)
	case *ast.BinaryExpr:
		return place{value: f.arithmetic(e, e.Op, f.operand(e.X), f.operand(e.Y))}
	case *ast.CompositeLit:
		return place{value: f.composite(e)}
	case *ast.CallExpr:
		return place{value: f.call(e)}
	case *ast.FuncLit:
		f.literal(e)
	}
	return place{}
}

func (f flow) variable(name *ast.Ident) place {
	variable, ok := f.TypesInfo.ObjectOf(name).(*types.Var)
	switch {
	case !ok || variable.Pkg() == nil:
		return place{}
	case variable.Parent() != variable.Pkg().Scope():
		return place{value: f.variables[variable], variable: variable}
	case f.standard || isEngine(f.Pkg):
		return place{} // Their caches change no result.
	}
	shared := traces{{From: origin{Kind: fromGlobal, Text: variable.Pkg().Name() + "." + variable.Name()}}}
	return place{value: shared, owner: shared}
}

func (f flow) unary(e *ast.UnaryExpr) place {
	x := f.locate(e.X)
	switch e.Op {
	case token.AND:
		return x.address()
	case token.ARROW:
		f.write(e, x.value.whole(), "")
		return place{value: x.value.part(item)}
	}
	return place{value: x.value} // A negated product is fused too.
}

// elementPath leads from a value of a type to one of its elements.
func elementPath(t types.Type) string {
	if _, isArray := underlying(t).(*types.Array); isArray {
		return element
	}
	return item
}

func (f flow) selection(e *ast.SelectorExpr) place {
	selection := f.TypesInfo.Selections[e]
	switch {
	case selection == nil:
		return f.variable(e.Sel)
	case selection.Kind() == types.FieldVal:
		p, _ := followFields(f.locate(e.X), selection.Recv(), selection.Index())
		return p
	case selection.Kind() == types.MethodVal: // Whoever gets the method will call it.
		method := selection.Obj().(*types.Func)
		f.apply(e, nameOf(method), f.summaryOf(method), []place{f.receiver(e, selection)})
	}
	return place{}
}

// followFields returns the place and the type of a field that may be within embedded ones.
func followFields(p place, t types.Type, indices []int) (place, types.Type) {
	for _, i := range indices {
		if pointer, ok := underlying(t).(*types.Pointer); ok {
			p, t = p.follow(pointee), pointer.Elem()
		}
		fields, ok := underlying(t).(*types.Struct)
		if !ok {
			return place{}, t
		}
		p, t = p.follow(fields.Field(i).Name()+"/"), fields.Field(i).Type()
	}
	return p, t
}

// receiver returns what a method gets, after the compiler has taken an address or followed a pointer.
func (f flow) receiver(e *ast.SelectorExpr, selection *types.Selection) place {
	p, t := followFields(f.locate(e.X), selection.Recv(), selection.Index()[:len(selection.Index())-1])
	_, has := underlying(t).(*types.Pointer)
	_, wants := underlying(selection.Obj().(*types.Func).Signature().Recv().Type()).(*types.Pointer)
	switch {
	case wants && !has:
		return p.address()
	case has && !wants:
		return p.follow(pointee)
	}
	return p
}

func (f flow) composite(e *ast.CompositeLit) (value traces) {
	t, outer := f.TypesInfo.TypeOf(e), ""
	if pointer, ok := underlying(t).(*types.Pointer); ok { // The & is left out within a list of pointers.
		t, outer = pointer.Elem(), pointee
	}
	fields, isStruct := underlying(t).(*types.Struct)
	for i, part := range e.Elts {
		path := elementPath(t)
		pair, keyed := part.(*ast.KeyValueExpr)
		switch {
		case keyed && isStruct:
			part, path = pair.Value, types.ExprString(pair.Key)+"/"
		case keyed:
			f.locate(pair.Key)
			part = pair.Value
		case isStruct:
			path = fields.Field(i).Name() + "/"
		}
		value = value.union(f.locate(part).value.under(outer + path))
	}
	return value
}
