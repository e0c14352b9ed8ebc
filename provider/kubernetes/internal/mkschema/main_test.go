package main

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/document"
)

const root = "../../../../"

func TestTheCommittedSchemaIsCurrentAndAgreesWithTheLoader(t *testing.T) {
	if committed, _ := os.ReadFile(root + "docs/cluster.schema.json"); !bytes.Equal(committed, generate()) {
		t.Fatal("docs/cluster.schema.json is out of date; run `make generate`")
	}
	compiled := jsonschema.NewCompiler().MustCompile(root + "docs/cluster.schema.json")
	validate := func(text []byte) error {
		documents, _ := document.Parse(text)
		return compiled.Validate(document.Plain(documents[0]))
	}
	forms, _ := filepath.Glob(root + "config/testdata/*.yaml")
	for _, path := range append(forms, root+"examples/ray/cluster.yaml", root+"examples/dask/cluster.yaml") {
		cluster, err := config.Load(path, config.Options{})
		if err != nil {
			t.Fatal(err)
		}
		converted, _ := cluster.Converted()
		if err := validate(converted); err != nil {
			t.Errorf("%s: %v", path, err)
		}
	}
	for _, bad := range []string{
		"framework: spark",
		"job: {command: {a: b}}",
		"provider: {namespce: x}",
		"available_node_types: {a: {node_config: {spec: {containers: [{imag: x}]}}}}",
	} {
		if validate([]byte(bad)) == nil {
			t.Errorf("the schema accepts %s", bad)
		}
	}
}

func TestTheSchemaDescribesTheLongFormOfACompanionsPorts(t *testing.T) {
	documents, _ := document.Parse(generate())
	definitions := document.Get(documents[0], "definitions")
	item := document.Get(definitions, "internal.CompanionSpec", "properties", "ports", "items")
	name := strings.TrimPrefix(document.Text(item, "anyOf", "1", "$ref"), "#/definitions/")
	for _, key := range []string{"name", "port", "protocol", "app_protocol"} {
		if document.Text(definitions, name, "properties", key, "description") == "" {
			t.Errorf("the schema does not describe %s", key)
		}
	}
}
