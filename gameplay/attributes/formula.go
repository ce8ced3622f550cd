package attributes

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"math"
	"regexp"
	"strconv"

	"github.com/throng-sim/throng/gameplay/internal/conf"
)

// A formula is a program for a stack machine. It is nil where the scenario gives none.
type formula []instruction

// instruction pushes a number or the value of a slot, or replaces the top operands with their result.
type instruction struct {
	op     opcode
	slot   uint8
	number float64
}

type opcode uint8

const (
	opNumber opcode = iota
	opSlot
	opNegate
	opAbs
	opSqrt
	opFloor
	// The rest take two operands.
	opAdd
	opSubtract
	opMultiply
	opDivide
	opMin
	opMax
)

const stackSize = 8

var (
	operators = map[token.Token]opcode{token.ADD: opAdd, token.SUB: opSubtract, token.MUL: opMultiply, token.QUO: opDivide}
	functions = map[string]opcode{"abs": opAbs, "sqrt": opSqrt, "floor": opFloor, "min": opMin, "max": opMax}
	word      = regexp.MustCompile(`\b[A-Za-z_]\w*`)

	errSyntax = errors.New("a formula is made of numbers, attributes, + - * /, brackets, and min, max, abs, sqrt and floor")
)

func parseFormula(text string, slots map[string]uint8) (formula, error) {
	// With a prefix on every name, an attribute can be called "range" or another of Go's keywords.
	tree, err := parser.ParseExpr(word.ReplaceAllString(text, "_$0"))
	if err != nil {
		return nil, errSyntax
	}
	c := compiler{slots: slots}
	err = c.emit(tree, 0)
	return c.formula, err
}

// compiler turns an expression, as Go's parser reads it, into a formula. slots maps attributes' names to their slots.
type compiler struct {
	slots   map[string]uint8
	formula formula
}

// emit compiles an expression that is evaluated with so many values on the stack.
func (c *compiler) emit(e ast.Expr, depth int) error {
	if depth == stackSize {
		return errors.New("the formula is nested too deeply: give a part of it an attribute of its own")
	}
	switch e := e.(type) {
	case *ast.ParenExpr:
		return c.emit(e.X, depth)
	case *ast.BasicLit:
		if number, err := strconv.ParseFloat(e.Value, 64); err == nil {
			c.formula = append(c.formula, instruction{op: opNumber, number: number})
			return nil
		}
	case *ast.Ident:
		slot, ok := c.slots[e.Name[1:]]
		if !ok {
			return conf.Unknown("attribute", e.Name[1:], c.slots)
		}
		c.formula = append(c.formula, instruction{op: opSlot, slot: slot})
		return nil
	case *ast.UnaryExpr:
		if e.Op == token.ADD {
			return c.emit(e.X, depth)
		}
		if e.Op == token.SUB {
			return c.emitOperation(opNegate, depth, e.X)
		}
	case *ast.BinaryExpr:
		if op, ok := operators[e.Op]; ok {
			return c.emitOperation(op, depth, e.X, e.Y)
		}
	case *ast.CallExpr:
		if name, ok := e.Fun.(*ast.Ident); ok {
			return c.call(name.Name[1:], depth, e.Args)
		}
	}
	return errSyntax
}

func (c *compiler) call(name string, depth int, arguments []ast.Expr) error {
	op, ok := functions[name]
	if !ok {
		return conf.Unknown("function", name, functions)
	}
	if op < opAdd && len(arguments) != 1 {
		return fmt.Errorf("%s takes one argument", name)
	}
	if op >= opAdd && len(arguments) != 2 {
		return fmt.Errorf("%s takes two arguments", name)
	}
	return c.emitOperation(op, depth, arguments...)
}

func (c *compiler) emitOperation(op opcode, depth int, operands ...ast.Expr) error {
	for i, operand := range operands {
		if err := c.emit(operand, depth+i); err != nil {
			return err
		}
	}
	c.formula = append(c.formula, instruction{op: op})
	return nil
}

// reads returns the slots that the formula uses, a bit each.
func (f formula) reads() (mask uint16) {
	for _, in := range f {
		if in.op == opSlot {
			mask |= 1 << in.slot
		}
	}
	return mask
}

func (f formula) value(slots *[Slots]float64) float64 {
	if len(f) > 1 {
		return f.run(slots)
	}
	if f[0].op == opSlot {
		return slots[f[0].slot]
	}
	return f[0].number
}

func (f formula) run(slots *[Slots]float64) float64 {
	// The top of the stack is kept apart, in a register.
	var below [stackSize]float64
	top, depth := 0.0, 0
	for _, in := range f {
		switch {
		case in.op <= opSlot:
			below[depth] = top
			depth++
		case in.op >= opAdd:
			depth--
		}
		switch in.op {
		case opNumber:
			top = in.number
		case opSlot:
			top = slots[in.slot]
		case opNegate:
			top = -top
		case opAbs:
			top = math.Abs(top)
		case opSqrt:
			top = math.Sqrt(top)
		case opFloor:
			top = math.Floor(top)
		case opAdd:
			top += below[depth]
		case opSubtract:
			top = below[depth] - top
		case opMultiply:
			top = float64(top * below[depth])
		case opDivide:
			top = below[depth] / top
		case opMin:
			top = min(top, below[depth])
		case opMax:
			top = max(top, below[depth])
		}
	}
	return top
}
