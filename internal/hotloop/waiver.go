package hotloop

import (
	"go/ast"
	"go/token"
	"strings"

	"golang.org/x/tools/go/analysis"
)

const directive = "//hotloop:allow"

// waivers is the set of lines whose findings are waived.
type waivers map[line]bool

type line struct {
	file   string
	number int
}

func lineOf(fset *token.FileSet, pos token.Pos) line {
	p := fset.PositionFor(pos, false)
	return line{p.Filename, p.Line}
}

// read collects a file's waivers. One covers its own line if code precedes it, a whole function if
// it is in that function's comment, and otherwise the line below its comment.
func (w waivers) read(pass *analysis.Pass, file *ast.File) {
	var code map[line]bool
	var documented map[*ast.CommentGroup]ast.Node
	for _, group := range file.Comments {
		for _, comment := range group.List {
			reason, ok := strings.CutPrefix(comment.Text, directive)
			if !ok {
				continue
			}
			reason, _, _ = strings.Cut(reason, "//")
			if len(strings.Fields(reason)) == 0 || reason[0] > ' ' {
				pass.Reportf(comment.Pos(), "a waiver needs a reason: write %s and why this is safe", directive)
				continue
			}
			if code == nil {
				code, documented = scanFile(pass.Fset, file)
			}
			first := lineOf(pass.Fset, comment.Pos())
			last := first.number
			if fn := documented[group]; fn != nil {
				last = lineOf(pass.Fset, fn.End()).number
			} else if !code[first] {
				last = lineOf(pass.Fset, group.End()).number + 1
			}
			for n := first.number; n <= last; n++ {
				w[line{first.file, n}] = true
			}
		}
	}
}

// scanFile returns the lines that hold code, and the function that each comment documents.
func scanFile(fset *token.FileSet, file *ast.File) (map[line]bool, map[*ast.CommentGroup]ast.Node) {
	code, documented := map[line]bool{}, map[*ast.CommentGroup]ast.Node{}
	ast.Inspect(file, func(n ast.Node) bool {
		switch n := n.(type) {
		case nil, *ast.CommentGroup:
			return false
		case *ast.FuncDecl:
			documented[n.Doc] = n
		}
		code[lineOf(fset, n.Pos())], code[lineOf(fset, n.End()-1)] = true, true
		return true
	})
	return code, documented
}

func (c *checker) waived(n ast.Node) bool {
	return len(c.waivers) > 0 && c.waivers[lineOf(c.Fset, n.Pos())]
}
