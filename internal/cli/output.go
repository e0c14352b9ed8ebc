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

// print writes a result to stdout in the format that -o selects. Without -o, it writes what text returns.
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
		_, err = a.console.Stdout.Write(out)
	}
	return err
}

func (a *app) printChanges(changes []provider.Change) error {
	return a.print(changes, func() string { return changeLines(changes, "") })
}

// orEmpty returns a copy of items that is never nil, so that JSON encodes it as [] and not as null.
func orEmpty[T any](items []T) []T { return append([]T{}, items...) }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func stdoutView() view.View {
	width, _, _ := term.GetSize(int(os.Stdout.Fd()))
	return view.New(os.Stdout, width)
}

// changeLines returns one line for each changed object, as kubectl prints, with a suffix on each. If many objects of a
// kind had the same action, they share one line that gives their number.
func changeLines(changes []provider.Change, suffix string) string {
	const maxListed = 10
	counts := map[provider.Change]int{}
	for _, change := range changes {
		counts[provider.Change{Kind: change.Kind, Action: change.Action}]++
	}
	var out strings.Builder
	for _, change := range changes {
		group := provider.Change{Kind: change.Kind, Action: change.Action}
		kind := strings.ToLower(change.Kind)
		action := string(change.Action)
		if change.Action == provider.Foreign {
			action = "unchanged (it was there before, and is not podscale's)"
		}
		if n := counts[group]; n > maxListed {
			fmt.Fprintf(&out, "%d of kind %s %s%s\n", n, kind, action, suffix)
			counts[group] = 0 // Skip the rest of this group.
		} else if n > 0 {
			fmt.Fprintf(&out, "%s/%s %s%s\n", kind, change.Name, action, suffix)
		}
	}
	return out.String()
}

// plainDocuments decodes a YAML stream for printing as JSON. It ignores errors, because podscale wrote the stream.
func plainDocuments(stream []byte) []any {
	var values []any
	documents, _ := document.Parse(stream)
	for _, root := range documents {
		values = append(values, document.Plain(root))
	}
	return values
}

// table formats rows under a header. If there are no rows, it returns "" and logs that fact to stderr, so that a
// script that reads stdout gets nothing.
func (a *app) table(things string, header []string, rows [][]string) string {
	if len(rows) == 0 {
		a.log.Infof("no %s found", things)
		return ""
	}
	return view.Table(header, rows)
}
