package hotloop

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"

	"golang.org/x/tools/go/types/typeutil"
)

// root is a kind of function that the engine calls. Where one is within another, the lower names a finding.
type root int

const (
	processor root = iota
	inputHandler
	treeTask
	hook
	rootKinds
)

func (r root) String() string {
	return [...]string{"a processor", "an input handler", "a tree task", "a hook"}[r]
}

// depth is where the walk of such a function starts.
func (r root) depth() depth {
	if r == processor {
		return inProcessor
	}
	return inHook
}

// rootParameters are the types that make a function a root, by their packages within the module.
var rootParameters = map[string]root{
	"/ecs.Context": processor, "/ecs.Processor": processor, "/shard.Call": inputHandler, "/gameplay/statetree.Agent": treeTask,
	"/shard.Config": hook, "/shard.Setup": hook, "/shard.Migration": hook, "/shard.Join": hook, "/shard.Leave": hook,
	"/ecs.LocalValue": hook, "/gameplay/traits.Builder": hook,
}

// rootOf returns the kind of root that a function is by its parameters.
func rootOf(signature *types.Signature) (kind root, ok bool) {
	kind = rootKinds
	for param := range signature.Params().Variables() {
		if t := named(param.Type()); t != nil && t.Pkg() != nil {
			if r, found := rootParameters[strings.TrimPrefix(t.Pkg().Path(), module)+"."+t.Name()]; found {
				kind = min(kind, r)
			}
		}
	}
	return kind, kind < rootKinds
}

// takesHooks reports whether the functions that are given to a package run as part of a world.
func takesHooks(pkg *types.Package) bool {
	return isEngine(pkg) || pkg != nil && strings.HasPrefix(pkg.Path(), module+"/gameplay/")
}

// findRoots notes the functions that are roots by their parameters, and the names and literals that are handed to the engine.
func (c *checker) findRoots(file *ast.File) {
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl, *ast.FuncLit:
			c.noteFunction(n)
		case *ast.CallExpr:
			if fn := typeutil.StaticCallee(c.TypesInfo, n); fn != nil && takesHooks(fn.Pkg()) && fn.Pkg() != c.Pkg {
				c.noteHooks(n.Args)
			}
		case *ast.CompositeLit:
			// The root package's own struct holds the options of a run, whose callbacks only watch.
			if t := named(c.TypesInfo.TypeOf(n)); t != nil && takesHooks(t.Pkg()) && t.Pkg().Path() != module {
				c.noteHooks(n.Elts)
			}
		}
		return true
	})
}

func (c *checker) noteFunction(n ast.Node) {
	signature := c.signatureOf(n)
	if signature == nil {
		return
	}
	if _, declared := n.(*ast.FuncDecl); declared && hasParameter(signature, "Chunk") {
		c.roots[n] = processor
	} else if kind, ok := rootOf(signature); ok {
		c.roots[n] = kind
	}
}

func (c *checker) noteHooks(values []ast.Expr) {
	for _, value := range values {
		if pair, ok := value.(*ast.KeyValueExpr); ok {
			value = pair.Value
		}
		if _, isFunction := underlying(c.TypesInfo.TypeOf(value)).(*types.Signature); isFunction {
			c.roots[ast.Unparen(value)] = hook
		}
	}
}

// rootsOfKind lists them in the order of the source.
func (c *checker) rootsOfKind(kind root) (nodes []ast.Node) {
	for n, r := range c.roots {
		if r == kind {
			nodes = append(nodes, n)
		}
	}
	slices.SortFunc(nodes, func(a, b ast.Node) int { return int(a.Pos() - b.Pos()) })
	return nodes
}
