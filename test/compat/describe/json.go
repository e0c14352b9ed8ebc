package main

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// describeJSON covers every exported type that a command prints with -o json.
func describeJSON() {
	describeType("Status", reflect.TypeFor[autoscaler.Status]())
	describeType("Problem", reflect.TypeFor[config.Problem]())
	describeType("Change", reflect.TypeFor[provider.Change]())
	describeType("ClusterInfo", reflect.TypeFor[provider.ClusterInfo]())
	describeType("Diagnosis", reflect.TypeFor[provider.Diagnosis]())
	describeType("Node", reflect.TypeFor[provider.Node]())
}

func describeType(path string, t reflect.Type) {
	switch {
	case t.Kind() == reflect.Pointer:
		describeType(path, t.Elem())
	case t == reflect.TypeFor[time.Time]():
		fmt.Println(path, "is a time")
	case hasOwnEncoding(t):
		fmt.Println(path, "has its own encoding")
	case t.Kind() == reflect.Struct:
		fmt.Println(path, "is an object")
		describeFields(path, t)
	case t.Kind() == reflect.Map:
		describeType(path+".*", t.Elem())
	case t.Kind() == reflect.Slice:
		describeType(path+"[]", t.Elem())
	default:
		fmt.Println(path, "has the type", t.Kind())
	}
}

func hasOwnEncoding(t reflect.Type) bool {
	pointer := reflect.PointerTo(t)
	return pointer.Implements(reflect.TypeFor[json.Marshaler]()) ||
		pointer.Implements(reflect.TypeFor[encoding.TextMarshaler]())
}

func describeFields(path string, t reflect.Type) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case field.Anonymous && name == "":
			describeType(path, field.Type)
		case field.IsExported() && name != "-":
			fieldPath := path + "." + cmp.Or(name, field.Name)
			fmt.Printf("%s has the options %q\n", fieldPath, options)
			describeType(fieldPath, field.Type)
		}
	}
}
