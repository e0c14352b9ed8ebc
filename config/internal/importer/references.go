package importer

import (
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/shell"
)

var (
	// reference matches what Kubernetes replaces in a container's command: $(NAME), and $$, which stands for one $.
	reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)
	shellName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	// serviceVariable matches the variables with which Kubernetes tells each container of the namespace's Services.
	serviceVariable = regexp.MustCompile(`^[A-Z0-9_]+_(SERVICE_HOST|PORT(_[A-Z0-9_]+)?)$`)
)

// literalCommand returns a command whose words are taken literally, and that does what a container's words do under
// Kubernetes. If they refer to variables, a shell fills those in, and everything else is quoted.
func literalCommand(words []string, container *yaml.Node) ([]string, error) {
	var plain, quoted []string
	needsShell := false
	for _, word := range words {
		texts, names := splitAtReferences(word, container)
		forShell := shell.Word(texts[0])
		for i, name := range names {
			if !shellName.MatchString(name) {
				return nil, fmt.Errorf("$(%s) needs a shell, which cannot read a variable of that name", name)
			}
			// Kubernetes leaves a reference as it is if the variable is not set.
			forShell += fmt.Sprintf(`"${%s-\$(%[1]s)}"`, name) + shell.Word(texts[i+1])
			needsShell = true
		}
		plain = append(plain, texts[0])
		quoted = append(quoted, forShell)
	}
	if !needsShell {
		return plain, nil
	}
	return []string{"sh", "-c", "exec " + strings.Join(quoted, " ")}, nil
}

// splitAtReferences returns the names of the variables that a word refers to, and the texts before, between and after
// them. So there is one text more than there are names.
func splitAtReferences(word string, container *yaml.Node) (texts, names []string) {
	var text strings.Builder
	end := 0
	for _, span := range reference.FindAllStringIndex(word, -1) {
		text.WriteString(word[end:span[0]])
		end = span[1]
		match := word[span[0]:end]
		name := strings.TrimSuffix(match[2:], ")")
		switch {
		case match == "$$":
			text.WriteString("$")
		case mayHaveVariable(container, name):
			texts = append(texts, text.String())
			names = append(names, name)
			text.Reset()
		default:
			text.WriteString(match)
		}
	}
	return append(texts, text.String()+word[end:]), names
}

// mayHaveVariable reports whether Kubernetes may know a variable of the runner's container. It does not know those of
// the image, so $(HOME) stays as it is, and so does a script's $(date).
func mayHaveVariable(container *yaml.Node, name string) bool {
	if setsVariable(container, name) || name == daskAddressVariable {
		return true
	}
	hasSources := hasEntries(doc.Get(container, "envFrom"))
	return shellName.MatchString(name) && (hasSources || serviceVariable.MatchString(name))
}
