package kubeapi_test

import (
	"os/exec"
	"strings"
	"testing"
)

// The programs must stay small enough to store in ConfigMaps, and each of these packages adds a megabyte or more.
func TestTheProgramsLinkNoHeavyPackage(t *testing.T) {
	heavy := map[string]string{
		"k8s.io/client-go/kubernetes/scheme": "links every API group; use kubeapi",
		"k8s.io/client-go/openapi":           "links the OpenAPI client; use kubeapi",
		"k8s.io/client-go/testing":           "links client-go's fakes, as gentype does; use kubeapi",
		"golang.org/x/net/trace":             "runs templates, so the linker must keep every exported method",
	}
	list := exec.CommandContext(t.Context(), "go", "list", "-tags", "grpcnotrace", "-deps",
		"-f", `{{.ImportPath}} {{join .Imports " "}}`, "github.com/podscale/podscale/cmd/...")
	list.Stderr = t.Output()
	output, err := list.Output()
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(output)) {
		importer, imports, _ := strings.Cut(line, " ")
		for imported := range strings.FieldsSeq(imports) {
			if why, found := heavy[imported]; found {
				t.Errorf("%s imports %s, which %s", importer, imported, why)
			}
		}
	}
}
