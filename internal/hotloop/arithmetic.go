package hotloop

import (
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"math"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// operand is one side of an operator.
type operand struct {
	expr  ast.Expr
	value traces
}

func (f flow) operand(e ast.Expr) operand { return operand{e, f.locate(e).value} }

// arithmetic follows an operator, and returns its result.
func (f flow) arithmetic(n ast.Node, operator token.Token, x, y operand) traces {
	t := f.TypesInfo.TypeOf(x.expr)
	switch {
	case f.standard:
	case hasBasic(t, types.IsComplex) && (operator == token.MUL || operator == token.QUO):
		f.find(n, fault{fusion, "complex " + operator.String(), "work on the real and imaginary parts, and round each product"})
	case !isFloat(t):
	case operator == token.ADD || operator == token.SUB:
		f.add(n, x.value.union(y.value))
	case f.multiplies(operator, x.expr, y.expr) && !f.waived(n):
		return traces{{From: origin{Kind: fromProduct, Text: f.placed(productText(n), n.Pos()), node: n}}}
	}
	return nil
}

// multiplies reports whether an operator becomes a multiplication that can round. The compiler doubles by adding,
// and divides by a power of two by multiplying.
func (f flow) multiplies(operator token.Token, x, y ast.Expr) bool {
	value := func(e ast.Expr) float64 {
		if v := f.TypesInfo.Types[e].Value; v != nil {
			float, _ := constant.Float64Val(constant.ToFloat(v))
			return float
		}
		return 0
	}
	if operator == token.QUO {
		fraction, _ := math.Frexp(value(y))
		return math.Abs(fraction) == 0.5
	}
	return operator == token.MUL && value(x) != 2 && value(y) != 2
}

// add follows a value into a sum.
func (f flow) add(sum ast.Node, value traces) {
	if len(value) == 0 || f.waived(sum) {
		return
	}
	for _, t := range value.whole() {
		switch t.From.Kind {
		case fromProduct:
			f.findProduct(t.From, sum)
		case fromParameter:
			t.From.function.Adds = t.From.function.Adds.union(traces{t})
		}
	}
}

// findProduct puts the finding where the conversion belongs.
func (f flow) findProduct(product origin, sum ast.Node) {
	n := product.node
	cause := productText(n) + " is added unrounded"
	if _, imported := n.(*ast.CallExpr); imported {
		cause = product.Text + " is added unrounded"
	} else if lineOf(f.Fset, n.Pos()) != lineOf(f.Fset, sum.Pos()) {
		cause = f.placed(cause, sum.Pos())
	}
	remedy := "convert the product to its own type before it is added"
	if rounded, edits := f.rounding(n); edits != nil {
		remedy, f.fixes[n] = "write "+rounded, edits
	}
	f.find(n, fault{fusion, cause, remedy})
}

// productText prints a product, or the right side that stands for one in x *= y.
func productText(n ast.Node) string {
	assignment, ok := n.(*ast.AssignStmt)
	if !ok {
		return types.ExprString(n.(ast.Expr))
	}
	right := assignment.Rhs[0]
	if _, binary := right.(*ast.BinaryExpr); binary {
		right = &ast.ParenExpr{X: right}
	}
	return fmt.Sprintf("%s %c %s", types.ExprString(assignment.Lhs[0]), assignment.Tok.String()[0], types.ExprString(right))
}

// rounding returns a product with its conversion, as text and as edits. It returns no edits if they might be wrong.
func (c *checker) rounding(n ast.Node) (string, []analysis.TextEdit) {
	insert := func(at token.Pos, text string) analysis.TextEdit {
		return analysis.TextEdit{Pos: at, End: at, NewText: []byte(text)}
	}
	assignment, assigns := n.(*ast.AssignStmt)
	e, _ := n.(ast.Expr)
	if assigns {
		e = assignment.Lhs[0]
	}
	if !isFloat(c.TypesInfo.TypeOf(e)) {
		return "", nil
	}
	name := types.TypeString(c.TypesInfo.TypeOf(e), func(p *types.Package) string {
		if p == c.Pkg {
			return ""
		}
		return p.Name()
	})
	rounded := name + "(" + productText(n) + ")"
	if !assigns {
		return rounded, []analysis.TextEdit{insert(n.Pos(), name+"("), insert(n.End(), ")")}
	}
	left := types.ExprString(e)
	if strings.ContainsAny(left, "({") { // A call must not run twice.
		return "", nil
	}
	open, shut := fmt.Sprintf("= %s(%s %c ", name, left, assignment.Tok.String()[0]), ")"
	if _, binary := assignment.Rhs[0].(*ast.BinaryExpr); binary {
		open, shut = open+"(", "))"
	}
	return left + " = " + rounded, []analysis.TextEdit{{Pos: assignment.TokPos, End: assignment.Rhs[0].Pos(), NewText: []byte(open)}, insert(n.End(), shut)}
}

func isFloat(t types.Type) bool { return hasBasic(t, types.IsFloat) }

// hasBasic reports whether a type is of a basic kind, or is a type parameter that allows one.
func hasBasic(t types.Type, kind types.BasicInfo) bool {
	if param, ok := types.Unalias(t).(*types.TypeParam); ok {
		return allowsBasic(param.Constraint(), kind)
	}
	basic, ok := underlying(t).(*types.Basic)
	return ok && basic.Info()&kind != 0
}

func allowsBasic(constraint types.Type, kind types.BasicInfo) bool {
	allows := func(t types.Type) bool { return allowsBasic(t, kind) }
	switch t := constraint.Underlying().(type) {
	case *types.Interface:
		return slices.ContainsFunc(slices.Collect(t.EmbeddedTypes()), allows)
	case *types.Union:
		return slices.ContainsFunc(slices.Collect(t.Terms()), func(term *types.Term) bool { return allows(term.Type()) })
	}
	return hasBasic(constraint, kind)
}

// exactMath are the functions of math and math/cmplx that have only one right result, and give it.
var exactMath = strings.Fields(`Abs Ceil Conj Copysign Dim FMA Float32bits Float32frombits Float64bits Float64frombits Floor Frexp Ilogb Inf
	IsInf IsNaN Ldexp Logb Max Min Mod Modf NaN Nextafter Nextafter32 Remainder Round RoundToEven Signbit Sqrt Trunc`)

// mathRemedies has the functions that package portable offers under another name, or in a formula.
var mathRemedies = map[string]string{
	"math.Log2": "portable.Log(x) / math.Ln2", "math.Log10": "portable.Log(x) / math.Ln10", "math.Exp2": "portable.Pow(2, x)",
	"math.Pow10": "portable.Pow(10, n)", "math.Cbrt": "portable.Pow(x, 1.0/3)", "math.Tanh": "1 - 2/(portable.Exp(2*x)+1)",
	"rand.Rand.NormFloat64": "portable.Normal(r.Float64(), r.Float64())", "rand.Rand.ExpFloat64": "-portable.Log(1 - r.Float64())",
}

// differs reports whether a function of the standard library gives other bits on another machine.
func differs(fn *types.Func) bool {
	switch name := nameOf(fn); fn.Pkg().Path() {
	case "math":
		return !slices.Contains(exactMath, fn.Name())
	case "math/cmplx":
		return !slices.Contains(exactMath, fn.Name()) || fn.Name() == "Abs" || fn.Name() == "Sqrt"
	case "math/rand", "math/rand/v2":
		return mathRemedies[name] != "" || name == "rand.Zipf.Uint64"
	}
	return false
}

// mathRemedy says what to call in the place of a function that differs, or nothing if the rule's remedy must do.
func mathRemedy(name string) string {
	plain := strings.TrimPrefix(name, "math.")
	if slices.Contains(strings.Fields("Sin Cos Sincos Tan Asin Acos Atan Atan2 Exp Log Pow Hypot"), plain) {
		return "call portable." + plain
	}
	if formula := mathRemedies[name]; formula != "" {
		return "write " + formula
	}
	return ""
}
