package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/internal/cli/view"
	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

func (a *app) checkOutput() error {
	if a.output != "" && a.output != "json" && a.output != "yaml" {
		return fmt.Errorf("-o must be json or yaml, not %q", a.output)
	}
	return nil
}

// print writes a result in the form that was asked for.
func (a *app) print(result any, text func() string) (err error) {
	var out []byte
	switch a.output {
	case "json":
		out, err = json.MarshalIndent(result, "", "  ")
		out = append(out, '\n')
	case "yaml":
		out, err = yaml.Marshal(result)
	default:
		out = []byte(text())
	}
	if err == nil {
		_, err = os.Stdout.Write(out)
	}
	return err
}

// orEmpty makes a list that JSON writes as [], not as null.
func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func stdoutView() view.View {
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return view.New(os.Stdout, width)
}

// changeLines gives each object a line, as kubectl does, but only counts a crowd of one kind.
func changeLines(changes []provider.Change, suffix string) string {
	const crowd = 10
	counts := map[provider.Change]int{}
	for _, change := range changes {
		counts[provider.Change{Kind: change.Kind, Action: change.Action}]++
	}
	var out strings.Builder
	for _, change := range changes {
		group, kind, action := provider.Change{Kind: change.Kind, Action: change.Action}, strings.ToLower(change.Kind), string(change.Action)
		if change.Action == provider.Foreign {
			action = "unchanged (it was there before, and is not podscale's)"
		}
		if n := counts[group]; n > crowd {
			fmt.Fprintf(&out, "%d of kind %s %s%s\n", n, kind, action, suffix)
			counts[group] = 0
		} else if n > 0 {
			fmt.Fprintf(&out, "%s/%s %s%s\n", kind, change.Name, action, suffix)
		}
	}
	return out.String()
}

// plainDocuments reads a YAML stream that podscale wrote itself.
func plainDocuments(stream []byte) []any {
	var values []any
	documents, _ := document.Parse(stream)
	for _, root := range documents {
		values = append(values, document.Plain(root))
	}
	return values
}

// table says on standard error that there are no rows, so that a script reads none.
func (a *app) table(things string, header []string, rows [][]string) string {
	if len(rows) == 0 {
		a.log.Infof("no %s found", things)
		return ""
	}
	return view.Table(header, rows)
}
