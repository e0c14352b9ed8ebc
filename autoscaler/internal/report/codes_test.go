package report

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/plan"
)

// removalCauses are the planner's codes that only say why a node is removed, and are never a reason in a status.
var removalCauses = []plan.Code{
	plan.BrokenSlice, plan.HeadReplaced, plan.Idle, plan.Unneeded, plan.Surplus, plan.Outdated, plan.Stalled,
	plan.DrainAccepted,
}

// declaredCodes finds the constants of type Code in the planner, and those named code… in this package.
func declaredCodes(t *testing.T) []plan.Code {
	planFiles, _ := filepath.Glob("../plan/*.go")
	ownFiles, _ := filepath.Glob("*.go")
	var codes []plan.Code
	for _, path := range slices.Concat(planFiles, ownFiles) {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			value, ok := node.(*ast.ValueSpec)
			if !ok || len(value.Values) != 1 {
				continue
			}
			text := types.ExprString(value.Values[0])
			isCode := value.Type != nil && types.ExprString(value.Type) == "Code" || strings.HasPrefix(text, `Code("`)
			if isCode || strings.HasPrefix(value.Names[0].Name, "code") {
				codes = append(codes, plan.Code(strings.Trim(strings.TrimPrefix(text, "Code"), `()"`)))
			}
		}
	}
	return codes
}

func TestEveryCodeSaysWhatItMeansForAWait(t *testing.T) {
	codes := declaredCodes(t)
	if len(codes) < len(effects) {
		t.Fatalf("found only the codes %v", codes)
	}
	for _, code := range codes {
		if _, listed := effects[code]; !listed && !slices.Contains(removalCauses, code) {
			t.Errorf("the code %q is new: add it to effects, and to the table in package follow's tests", code)
		}
	}
}
