// Command mkschema prints the JSON Schema of a cluster file for the Kubernetes provider, from the types that read one.
package main

import (
	"encoding"
	"encoding/json"
	"log"
	"os"
	"path"
	"reflect"
	"strings"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/form"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

type schema = map[string]any

func main() {
	if _, err := os.Stdout.Write(generate()); err != nil {
		log.Fatal(err)
	}
}

func generate() []byte {
	definitions := definitions{}
	root := schema{"$schema": "http://json-schema.org/draft-07/schema#", "title": "podscale cluster file", "definitions": definitions}
	root["allOf"] = []any{definitions.of(reflect.TypeFor[form.File]())}
	text, _ := json.MarshalIndent(root, "", " ")
	return append(text, '\n')
}

type definitions map[string]schema

// ofSubtree describes the keys that are read in a second step, by their struct and name.
func (d definitions) ofSubtree(key string) schema {
	anyOf := func(types ...reflect.Type) schema {
		var options []any
		for _, t := range types {
			options = append(options, d.of(t))
		}
		return schema{"anyOf": options}
	}
	short, pod := reflect.TypeFor[podshape.Shorthand](), reflect.TypeFor[corev1.Pod]()
	switch key {
	case "File.provider":
		return anyOf(reflect.TypeFor[podshape.Settings]())
	case "NodeType.node_config":
		return anyOf(short, pod, reflect.TypeFor[podshape.Bundle]())
	case "Bundle.pod", "CompanionSpec.pod":
		return anyOf(short, pod)
	case "CompanionSpec.ports":
		return schema{"type": []string{"array", "null"}, "items": anyOf(reflect.TypeFor[int32](), reflect.TypeFor[podshape.Port]())}
	case "Shorthand.env":
		return anyOf(reflect.TypeFor[map[string]string](), reflect.TypeFor[[]corev1.EnvVar]())
	}
	return schema{}
}

// of allows null everywhere, and any scalar for text, as the loader does.
func (d definitions) of(t reflect.Type) schema {
	pointer := reflect.PointerTo(t)
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return d.of(t.Elem())
	case pointer.Implements(reflect.TypeFor[json.Unmarshaler]()), pointer.Implements(reflect.TypeFor[encoding.TextUnmarshaler]()), t == reflect.TypeFor[yaml.Node]():
		return schema{}
	case kind == reflect.Struct:
		name := path.Base(path.Dir(t.PkgPath())) + "." + t.Name()
		if d[name] == nil {
			d[name] = schema{"type": []string{"object", "null"}, "additionalProperties": false}
			d[name]["properties"] = d.properties(t)
		}
		return schema{"$ref": "#/definitions/" + name}
	case kind == reflect.Map:
		return schema{"type": []string{"object", "null"}, "additionalProperties": d.of(t.Elem())}
	case kind == reflect.Slice:
		return schema{"type": []string{"array", "null"}, "items": d.of(t.Elem())}
	case kind == reflect.String:
		return schema{"type": []string{"string", "number", "boolean", "null"}}
	case kind == reflect.Bool:
		return schema{"type": []string{"boolean", "null"}}
	case kind == reflect.Float64:
		return schema{"type": []string{"number", "null"}}
	}
	return schema{"type": []string{"integer", "null"}}
}

func (d definitions) properties(t reflect.Type) schema {
	properties := schema{}
	for name, field := range document.Fields(t) {
		property := d.of(field.Type)
		if field.Type == reflect.TypeFor[*yaml.Node]() {
			property = d.ofSubtree(t.Name() + "." + name)
		}
		if text := field.Tag.Get("doc"); text != "" {
			property["description"] = text
		}
		if values := field.Tag.Get("enum"); values != "" {
			property["enum"] = strings.Split(values, ",")
		}
		properties[name] = property
	}
	return properties
}
