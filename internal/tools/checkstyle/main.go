// Command checkstyle checks the rules of CONTRIBUTING.md that golangci-lint has no linter for.
// It takes Go files as arguments, prints each finding, and exits with 1 if there is one.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"slices"
)

func main() {
	failed := false
	for _, path := range os.Args[1:] {
		findings, err := check(path, nil)
		if err != nil {
			findings = []string{err.Error()}
		}
		for _, finding := range findings {
			fmt.Println(finding)
			failed = true
		}
	}
	if failed {
		os.Exit(1)
	}
}

// check returns the findings in one file. If source is nil, the file is read from path.
func check(path string, source any) ([]string, error) {
	positions := token.NewFileSet()
	file, err := parser.ParseFile(positions, path, source, parser.ParseComments)
	if err != nil || ast.IsGenerated(file) {
		return nil, err
	}
	var findings []string
	ast.Inspect(file, func(node ast.Node) bool {
		if problem := problemOf(node); problem != "" {
			findings = append(findings, fmt.Sprintf("%s: %s", positions.Position(node.Pos()), problem))
		}
		return true
	})
	return findings, nil
}

func problemOf(node ast.Node) string {
	const moveInitialiser = "an initialiser must only declare what the condition tests; make it a statement of its own"
	switch node := node.(type) {
	case *ast.IfStmt:
		if node.Init != nil && !declaresForCondition(node.Init, node.Cond) {
			return moveInitialiser
		}
	case *ast.SwitchStmt:
		if node.Init != nil && !declaresForCondition(node.Init, node) {
			return moveInitialiser
		}
	case *ast.CompositeLit:
		if mapType, ok := node.Type.(*ast.MapType); ok && types.ExprString(mapType.Key) == "bool" {
			return "a map[bool] stands in for a condition; write an if"
		}
	case *ast.BinaryExpr:
		if isPause(node.X) || isPause(node.Y) {
			return "a pause sleeps, so it must not be one part of a larger condition"
		}
	}
	return ""
}

// declaresForCondition accepts `err = …`, and a `:=` that declares a name which the condition reads.
func declaresForCondition(initialiser ast.Stmt, condition ast.Node) bool {
	assignment, ok := initialiser.(*ast.AssignStmt)
	if !ok {
		return false
	}
	var names []string
	for _, target := range assignment.Lhs {
		names = append(names, types.ExprString(target))
	}
	if assignment.Tok != token.DEFINE && !slices.Equal(names, []string{"err"}) {
		return false
	}
	for node := range ast.Preorder(condition) {
		name, ok := node.(*ast.Ident)
		if ok && name.Pos() >= initialiser.End() && slices.Contains(names, name.Name) {
			return true
		}
	}
	return false
}

func isPause(expression ast.Expr) bool {
	if negation, ok := expression.(*ast.UnaryExpr); ok {
		expression = negation.X
	}
	call, ok := expression.(*ast.CallExpr)
	return ok && slices.Contains([]string{"pause.For", "pause.On"}, types.ExprString(call.Fun))
}
