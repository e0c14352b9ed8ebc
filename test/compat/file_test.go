package compat

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

// schema is the part of JSON Schema that docs/cluster.schema.json uses.
type schema struct {
	Ref                  string `json:"$ref"`
	Definitions          map[string]schema
	AllOf, AnyOf         []schema
	Type, Enum, Required []string
	Properties           map[string]schema
	Items                *schema
	// AdditionalProperties is either false or a schema.
	AdditionalProperties json.RawMessage
}

// schemaFacts lists keys by their path in the file, so that the names of the Go types behind them do not matter.
type schemaFacts struct {
	definitions map[string]schema
	facts       []string
}

func describeSchema(t *testing.T, source string) []string {
	var root schema
	must(t, json.Unmarshal(read(t, filepath.Join(source, "docs", "cluster.schema.json")), &root))
	list := schemaFacts{definitions: root.Definitions}
	list.add(t, "", root)
	return list.facts
}

func (l *schemaFacts) add(t *testing.T, path string, s schema) {
	parts := slices.Concat(s.AllOf, s.AnyOf)
	if s.Ref != "" {
		parts = append(parts, l.definitions[strings.TrimPrefix(s.Ref, "#/definitions/")])
	}
	for _, part := range parts {
		l.add(t, path, part)
	}
	switch {
	case len(s.Enum) > 0:
		for _, value := range s.Enum {
			l.facts = append(l.facts, path+" accepts "+value)
		}
	case len(s.Type) > 0:
		for _, name := range s.Type {
			l.facts = append(l.facts, path+" accepts any "+name)
		}
	case len(parts) == 0:
		l.facts = append(l.facts, path+" accepts anything")
	}
	if len(s.Properties) > 0 {
		l.facts = append(l.facts, fmt.Sprint(path, " requires exactly the keys ", s.Required))
	}
	for key, property := range s.Properties {
		l.add(t, path+"."+key, property)
	}
	if s.Items != nil {
		l.add(t, path+"[]", *s.Items)
	}
	if strings.HasPrefix(string(s.AdditionalProperties), "{") {
		var values schema
		must(t, json.Unmarshal(s.AdditionalProperties, &values))
		l.add(t, path+".*", values)
	}
}

// The test beside mkschema checks that the schema matches the types that the loader fills.
func TestClusterFileKeys(t *testing.T) {
	released := describeSchema(t, sandbox.ReleaseSource(t))
	current := describeSchema(t, sandbox.Root())
	keepsFacts(t, released, current, ".provider.dedicated.mode accepts require")
}

// valueFacts lists every value in some decoded JSON, with its path.
func valueFacts(path string, value any) []string {
	var facts []string
	switch value := value.(type) {
	case map[string]any:
		for key, inner := range value {
			facts = append(facts, valueFacts(path+"."+key, inner)...)
		}
	case []any:
		for i, inner := range value {
			facts = append(facts, valueFacts(fmt.Sprintf("%s[%d]", path, i), inner)...)
		}
	default:
		facts = append(facts, fmt.Sprintf("%s is %#v", path, value))
	}
	return facts
}

// describeOutput runs an offline command with -o json, and lists the values that it prints.
func describeOutput(t *testing.T, programs, label string, args ...string) []string {
	t.Helper()
	var value any
	must(t, json.Unmarshal([]byte(output(t, podscale(t, programs, append(args, "-o", "json")...))), &value))
	return valueFacts(label+": ", value)
}

// The loader accepts keys that the schema does not check: those of Ray's older files, those of other tools' manifests,
// and the long form of a companion's ports. The files in testdata/unlisted use all of them.
func TestKeysOutsideTheSchemaKeepTheirMeaning(t *testing.T) {
	release := sandbox.ReleasePrograms(t)
	files, err := filepath.Glob("testdata/unlisted/*.yaml")
	must(t, err)
	describe := func(programs string) []string {
		var facts []string
		for _, file := range files {
			facts = append(facts, describeOutput(t, programs, filepath.Base(file), "convert", file)...)
		}
		return facts
	}
	const example = "ray-node-types.yaml: .available_node_types.cpu.idle_timeout_minutes is 2"
	keepsFacts(t, describe(release), describe(currentPrograms(t)), example)
}
