// Package style_test holds the project's Go code to one action on each line, which no linter checks.
package style_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestEveryLineHasOneAction(t *testing.T) {
	for _, root := range []string{"bench", "cmd", "examples", "guest", "internal", "test"} {
		err := filepath.WalkDir(filepath.Join("..", "..", root), func(path string, _ fs.DirEntry, err error) error {
			if err == nil && strings.HasSuffix(path, ".go") {
				for _, finding := range packedLines(t, path, read(t, path)) {
					t.Error(finding)
				}
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestPackedLinesAreFound(t *testing.T) {
	for statement, want := range map[string]int{
		"a, b = 1, 2":                     1,
		"a, b = b, a":                     0,
		"a, b = f()":                      0,
		"if a = f(); a > 0 {}":            1,
		"if a := f(); a > 0 {}":           0,
		"if a := f(); b > 0 {}":           1,
		"if a, b := 1, 2; a > b {}":       1,
		"switch f(); {}":                  1,
		"switch a := f(); { case a: }":    0,
		"for f(); a; {}":                  1,
		"for a := 0; a < 1; a++ {}":       0,
		"go func() { f(); g() }()":        1,
		"if a {} else if b = f(); b {}":   1,
		"for a, b := 0, 1; a < b; a++ {}": 1,
	} {
		source := "package p\nfunc _() {\n" + statement + "\n}"
		if got := packedLines(t, "p.go", []byte(source)); len(got) != want {
			t.Errorf("%s gives %q", statement, got)
		}
	}
}

// packedLines describes each packed line of a file.
func packedLines(t *testing.T, path string, source []byte) (findings []string) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	ast.Inspect(file, func(node ast.Node) bool {
		if fault := faultOf(node, positions); fault != "" {
			findings = append(findings, fmt.Sprint(positions.Position(node.Pos()), ": ", fault))
		}
		return true
	})
	return findings
}

func faultOf(node ast.Node, positions *token.FileSet) string {
	const hiddenStatement = "a statement hides before the condition; give it a line of its own"
	switch node := node.(type) {
	case *ast.AssignStmt:
		if len(node.Rhs) > 1 && !isSwap(node) {
			return "several assignments share a line"
		}
	case *ast.IfStmt:
		if node.Init != nil && (!declares(node.Init) || !mentions(node.Cond, node.Init)) {
			return hiddenStatement
		}
	case *ast.SwitchStmt:
		if node.Init != nil && !declares(node.Init) {
			return hiddenStatement
		}
	case *ast.ForStmt:
		if node.Init != nil && !declares(node.Init) {
			return hiddenStatement
		}
	case *ast.BlockStmt:
		if len(node.List) > 1 && positions.Position(node.Lbrace).Line == positions.Position(node.Rbrace).Line {
			return "several statements share a line"
		}
	}
	return ""
}

func isSwap(assignment *ast.AssignStmt) bool {
	same := func(a, b ast.Expr) bool { return types.ExprString(a) == types.ExprString(b) }
	return len(assignment.Lhs) == 2 && same(assignment.Lhs[0], assignment.Rhs[1]) &&
		same(assignment.Lhs[1], assignment.Rhs[0])
}

func declares(statement ast.Stmt) bool {
	assignment, ok := statement.(*ast.AssignStmt)
	return ok && assignment.Tok == token.DEFINE
}

// mentions reports whether a condition reads a variable of a declaration.
func mentions(condition ast.Expr, declaration ast.Stmt) bool {
	for node := range ast.Preorder(condition) {
		name, isName := node.(*ast.Ident)
		isDeclared := func(variable ast.Expr) bool { return types.ExprString(variable) == name.Name }
		if isName && slices.ContainsFunc(declaration.(*ast.AssignStmt).Lhs, isDeclared) {
			return true
		}
	}
	return false
}

func read(t *testing.T, path string) []byte {
	source, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return source
}
