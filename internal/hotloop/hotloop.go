// Package hotloop is the analyzer behind cmd/hotloop.
//
// Code is walked at one of three depths. It starts in the processor, at each function that takes an
// *ecs.Context or an *ecs.Processor. It is in a chunk inside a function that takes an ecs.Chunk or a
// loop over chunks. Any loop there is per entity, and so is any loop over entities, signals or
// neighbours. Calls carry the depth into helpers: within a package by walking them, and across
// packages by facts.
package hotloop

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// Analyzer checks the hot-loop contract.
var Analyzer = &analysis.Analyzer{
	Name: "hotloop",
	Doc: "check that Throng processors are deterministic and their per-entity loops fast\n\n" +
		"Waive a finding with //hotloop:allow and a reason, on its line, on the line above, or in the\n" +
		"comment of its function.",
	Run:       run,
	FactTypes: []analysis.Fact{(*faults)(nil)},
}

// depth is how often code runs.
type depth int

const (
	inProcessor depth = iota
	inChunk
	perEntity
	depths
)

// faults is the first thing wrong with calling a function at each depth.
type faults struct{ At [depths]fault }

// fault is a breach of one rule, with what causes it.
type fault struct {
	Rule  rule
	Cause string // empty if nothing is wrong
}

func (*faults) AFact() {}

func (f *faults) String() string { return f.At[perEntity].Cause }

// checker holds what is known about one package.
type checker struct {
	*analysis.Pass
	bodies   map[types.Object]ast.Node // declarations, and variables that only ever hold one literal
	waivers  waivers
	standard bool
}

func run(pass *analysis.Pass) (any, error) {
	if isEngine(pass.Pkg) || packageRule(pass.Pkg) != unlisted {
		return nil, nil
	}
	c := &checker{Pass: pass, bodies: map[types.Object]ast.Node{}, waivers: waivers{}, standard: isStandard(pass)}
	var files []*ast.File
	for _, file := range pass.Files {
		if !strings.HasSuffix(pass.Fset.File(file.Pos()).Name(), "_test.go") {
			files = append(files, file)
			c.findBodies(file)
			c.waivers.read(pass, file)
		}
	}
	c.reportProcessors(files)
	for object, body := range c.bodies {
		if fn, ok := object.(*types.Func); ok && fn.Exported() {
			c.exportFaults(fn, body)
		}
	}
	return nil, nil
}

func isStandard(pass *analysis.Pass) bool {
	first, _, _ := strings.Cut(pass.Pkg.Path(), "/")
	inModule := pass.Module != nil && pass.Module.Path != "" && pass.Module.Path != "std"
	return !inModule && !strings.Contains(first, ".") && first != "command-line-arguments"
}

func (c *checker) findBodies(file *ast.File) {
	assigned := map[types.Object]int{}
	bind := func(name, value ast.Expr) {
		id, ok := name.(*ast.Ident)
		if !ok {
			return
		}
		object := c.TypesInfo.ObjectOf(id)
		literal, isLiteral := value.(*ast.FuncLit)
		assigned[object]++
		if assigned[object] > 1 {
			delete(c.bodies, object)
		} else if isLiteral && c.TypesInfo.Defs[id] != nil && object.Parent() != c.Pkg.Scope() {
			c.bodies[object] = literal
		}
	}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Body != nil {
				c.bodies[c.TypesInfo.Defs[n.Name]] = n
			}
		case *ast.AssignStmt:
			for i, name := range n.Lhs {
				bind(name, n.Rhs[min(i, len(n.Rhs)-1)])
			}
		case *ast.ValueSpec:
			for i := range min(len(n.Names), len(n.Values)) {
				bind(n.Names[i], n.Values[i])
			}
		}
		return true
	})
}

func (c *checker) reportProcessors(files []*ast.File) {
	reported := map[token.Pos]bool{}
	w := c.newWalker(func(pos token.Pos, f fault) {
		if !reported[pos] {
			reported[pos] = true
			c.Report(analysis.Diagnostic{Pos: pos, Category: f.Rule.name(), Message: f.Rule.message(f.Cause)})
		}
	})
	for _, file := range files {
		ast.Inspect(file, func(n ast.Node) bool {
			signature := c.signatureOf(n)
			_, declared := n.(*ast.FuncDecl)
			if hasParameter(signature, "Context") || hasParameter(signature, "Processor") || (declared && hasParameter(signature, "Chunk")) {
				w.function(n, inProcessor)
			}
			return true
		})
	}
}

func (c *checker) signatureOf(n ast.Node) *types.Signature {
	switch n := n.(type) {
	case *ast.FuncDecl:
		if fn, ok := c.TypesInfo.Defs[n.Name].(*types.Func); ok && n.Body != nil {
			return fn.Signature()
		}
	case *ast.FuncLit:
		signature, _ := c.TypesInfo.TypeOf(n).(*types.Signature)
		return signature
	}
	return nil
}

func (c *checker) exportFaults(fn *types.Func, body ast.Node) {
	var all faults
	for at := range depths {
		// The standard library's own clocks, goroutines and loops are not the simulation's.
		if c.standard && at != perEntity {
			continue
		}
		first := &all.At[at]
		var w *walker
		w = c.newWalker(func(pos token.Pos, f fault) {
			if w.done || (c.standard && f.Rule.everywhere()) {
				return
			}
			*first, w.done = f, true
			if !strings.Contains(f.Cause, " at ") {
				where := c.Fset.Position(pos)
				first.Cause = fmt.Sprintf("%s at %s:%d", f.Cause, filepath.Base(where.Filename), where.Line)
			}
		})
		w.function(body, at)
	}
	if all != (faults{}) {
		c.ExportObjectFact(fn, &all)
	}
}
