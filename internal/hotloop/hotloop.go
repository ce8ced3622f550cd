// Package hotloop is the analyzer behind cmd/hotloop.
//
// Code is walked at one of three depths. It starts in the processor, at each function that takes an
// *ecs.Context or an *ecs.Processor. It is in a chunk inside a function that takes an ecs.Chunk or a
// loop over chunks. Any loop there is per entity, and so is any loop over entities, signals or
// neighbours. Calls carry the depth into helpers: within a package by walking them, and across
// packages by facts. Input handlers, tree tasks and hooks are walked at a fourth depth, at which only
// the rules of determinism hold.
//
// Two rules depend on where values go: fusable expressions, and writes to package-level variables.
// Before the walk, a flow goes through every function and pins such findings to their nodes. The walk
// reports those that it comes by.
package hotloop

import (
	"fmt"
	"go/ast"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
)

// Analyzer checks the hot-loop contract.
var Analyzer = &analysis.Analyzer{
	Name: "hotloop",
	Doc: "check that Throng simulations are deterministic on any CPU, and their per-entity loops fast\n\n" +
		"Waive a finding with //hotloop:allow and a reason, on its line, on the line above, or in the\n" +
		"comment of its function.",
	Run:       run,
	FactTypes: []analysis.Fact{(*faults)(nil), (*summary)(nil)},
}

// depth is how often code runs.
type depth int

const (
	inHook depth = iota
	inProcessor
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
	// Remedy is set if there is a better one than the rule's.
	Remedy string
}

func (*faults) AFact() {}

func (f *faults) String() string { return f.At[perEntity].Cause }

// checker holds what is known about one package.
type checker struct {
	*analysis.Pass
	bodies   map[types.Object]ast.Node // declarations, and variables that only ever hold one literal
	waivers  waivers
	standard bool
	roots    map[ast.Node]root

	// The flow fills in these.
	summaries map[ast.Node]*summary
	findings  map[ast.Node][]fault
	fixes     map[ast.Node][]analysis.TextEdit
}

func run(pass *analysis.Pass) (any, error) {
	if packageRule(pass.Pkg) != unlisted {
		return nil, nil
	}
	c := &checker{
		Pass: pass, bodies: map[types.Object]ast.Node{}, waivers: waivers{}, standard: isStandard(pass), roots: map[ast.Node]root{},
		summaries: map[ast.Node]*summary{}, findings: map[ast.Node][]fault{}, fixes: map[ast.Node][]analysis.TextEdit{},
	}
	functions := c.read()
	if !c.standard || slices.Contains(followedPackages, pass.Pkg.Path()) {
		for _, fn := range functions {
			c.summaryOf(fn)
			if fn.Exported() {
				c.exportSummary(fn)
			}
		}
		c.followInitializers()
	}
	if isEngine(pass.Pkg) {
		return nil, nil
	}
	c.reportRoots()
	for _, fn := range functions {
		if fn.Exported() {
			c.exportFaults(fn, c.bodies[fn])
		}
	}
	return nil, nil
}

// read takes in the files other than tests, and returns their functions in the order of the source.
func (c *checker) read() (functions []*types.Func) {
	for _, file := range c.Files {
		if strings.HasSuffix(c.Fset.File(file.Pos()).Name(), "_test.go") {
			continue
		}
		c.findBodies(file)
		c.waivers.read(c.Pass, file)
		if !c.standard {
			c.findRoots(file)
		}
		for _, declaration := range file.Decls {
			if fn, ok := declaration.(*ast.FuncDecl); ok && c.signatureOf(fn) != nil {
				functions = append(functions, c.TypesInfo.Defs[fn.Name].(*types.Func))
			}
		}
	}
	return functions
}

// followInitializers reaches the literals that are outside any function.
func (c *checker) followInitializers() {
	for _, initializer := range c.TypesInfo.InitOrder {
		flow{checker: c, variables: map[types.Object]traces{}, signature: new(types.Signature), summary: &summary{}}.locate(initializer.Rhs)
	}
}

// find pins a finding to a node, unless that has one under the same rule.
func (c *checker) find(n ast.Node, f fault) {
	if !slices.ContainsFunc(c.findings[n], func(other fault) bool { return other.Rule == f.Rule }) {
		c.findings[n] = append(c.findings[n], f)
	}
}

// placed adds a file and a line to a text.
func (c *checker) placed(text string, pos token.Pos) string {
	where := c.Fset.Position(pos)
	return fmt.Sprintf("%s at %s:%d", text, filepath.Base(where.Filename), where.Line)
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

func (c *checker) reportRoots() {
	type finding struct {
		pos  token.Pos
		rule rule
	}
	var kind root
	reported := map[finding]bool{}
	w := c.newWalker(func(n ast.Node, f fault) {
		key := finding{n.Pos(), f.Rule}
		if f.Rule == sharedWrite { // x = append(x, y) writes twice.
			file := c.Fset.File(n.Pos())
			key.pos = file.LineStart(file.PositionFor(n.Pos(), false).Line)
		}
		if reported[key] {
			return
		}
		reported[key] = true
		diagnostic := analysis.Diagnostic{Pos: n.Pos(), Category: f.Rule.name(), Message: f.message(kind)}
		if edits := c.fixes[n]; edits != nil && f.Rule == fusion {
			diagnostic.SuggestedFixes = []analysis.SuggestedFix{{Message: "Round the product", TextEdits: edits}}
		}
		c.Report(diagnostic)
	})
	for kind = range rootKinds {
		for _, n := range c.rootsOfKind(kind) {
			if c.signatureOf(n) != nil {
				w.function(n, kind.depth())
			} else {
				w.walk(n, kind.depth())
			}
		}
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
		w = c.newWalker(func(n ast.Node, f fault) {
			if w.done || (c.standard && f.Rule.everywhere()) {
				return
			}
			*first, w.done = f, true
			if !strings.Contains(f.Cause, " at ") {
				first.Cause = c.placed(f.Cause, n.Pos())
			}
		})
		w.function(body, at)
	}
	if all != (faults{}) {
		c.ExportObjectFact(fn, &all)
	}
}
