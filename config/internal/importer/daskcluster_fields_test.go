package importer

import (
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	doc "github.com/podscale/podscale/internal/document"
)

// daskListedDepth is the number of steps in the longest paths of testdata/dask-fields.txt. It reaches the fields of a
// pod's spec and of a Service's.
const daskListedDepth = 5

// daskPassedOn has the Go types of the sections that reach Kubernetes as they are written, by their paths in a spec.
var daskPassedOn = map[string]reflect.Type{
	"scheduler.metadata": reflect.TypeFor[metav1.ObjectMeta](),
	"scheduler.service":  reflect.TypeFor[corev1.ServiceSpec](),
	"scheduler.spec":     reflect.TypeFor[corev1.PodSpec](),
	"worker.metadata":    reflect.TypeFor[metav1.ObjectMeta](),
	"worker.spec":        reflect.TypeFor[corev1.PodSpec](),
	"job.spec":           reflect.TypeFor[corev1.PodSpec](),
}

// daskClassOf returns the class of a field, or 0. A field that is passed on counts as translated only if Kubernetes
// still has it.
func daskClassOf(path string) daskClass {
	steps := strings.Split(path, ".")
	field := daskField{fields: daskKinds}
	// A DaskJob has its cluster's spec two steps further down than a DaskCluster.
	inSpec := strings.Split(strings.Replace(path, "DaskJob.spec.cluster.", "DaskCluster.", 1), ".")
	for _, step := range steps {
		next, found := field.fields[step]
		switch {
		case found:
			field = next
		case field.class == daskLost || field.class == daskRefused:
			return field.class
		case len(inSpec) > 4 && (field.open || field.fields == nil) &&
			typeHasField(daskPassedOn[inSpec[2]+"."+inSpec[3]], inSpec[4:]):
			return daskTranslated
		default:
			return 0
		}
	}
	return field.class
}

func typeHasField(t reflect.Type, steps []string) bool {
	for _, step := range steps {
		for t != nil && (t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice) {
			t = t.Elem()
		}
		if t == nil || t.Kind() != reflect.Struct {
			return false
		}
		t = doc.Fields(t)[step].Type
	}
	return t != nil
}

// daskSchemaPaths lists the paths of the fields in an OpenAPI schema that have no fields of their own.
func daskSchemaPaths(path string, schema *yaml.Node) []string {
	if items := doc.Get(schema, "items"); items != nil {
		return daskSchemaPaths(path, items)
	}
	var paths []string
	for key, value := range doc.Entries(doc.Get(schema, "properties")) {
		paths = append(paths, daskSchemaPaths(path+"."+key.Value, value)...)
	}
	if len(paths) == 0 {
		return []string{path}
	}
	return paths
}

// daskCRDPaths lists every field of the CRDs in a folder, except a DaskJob's, which repeat a DaskCluster's.
func daskCRDPaths(t *testing.T, folder string) []string {
	files, _ := filepath.Glob(filepath.Join(folder, "*.yaml"))
	var paths []string
	for _, file := range files {
		text, err := os.ReadFile(file)
		var root yaml.Node
		if err != nil || yaml.Unmarshal(text, &root) != nil {
			t.Fatalf("%s cannot be read", file)
		}
		spec := doc.Get(root.Content[0], "spec")
		kind := doc.Text(spec, "names", "kind")
		for _, version := range doc.Items(doc.Get(spec, "versions")) {
			if kind != "DaskJob" {
				paths = append(paths, daskSchemaPaths(kind, doc.Get(version, "schema", "openAPIV3Schema"))...)
			}
		}
	}
	return paths
}

// TestEveryFieldOfDasksCRDsHasAClass goes through a list of the CRDs' fields. If DASK_CRDS names a folder with the
// operator's CRDs, it also walks their whole schemas, and checks the list against them.
func TestEveryFieldOfDasksCRDsHasAClass(t *testing.T) {
	text, err := os.ReadFile("testdata/dask-fields.txt")
	if err != nil {
		t.Fatal(err)
	}
	paths := strings.Fields(string(text))
	if folder := os.Getenv("DASK_CRDS"); folder != "" {
		all := daskCRDPaths(t, folder)
		var shortened []string
		for _, path := range all {
			steps := strings.Split(path, ".")
			shortened = append(shortened, strings.Join(steps[:min(len(steps), daskListedDepth)], "."))
		}
		slices.Sort(shortened)
		if diff := cmp.Diff(paths, slices.Compact(shortened)); diff != "" {
			t.Errorf("testdata/dask-fields.txt is out of date (-listed +in the CRDs):\n%s", diff)
		}
		paths = all
	}
	// A CRD's schema leaves out the metadata, which is the same for every kind.
	for kind := range daskKinds {
		for name := range doc.Fields(reflect.TypeFor[metav1.ObjectMeta]()) {
			paths = append(paths, kind+".metadata."+name)
		}
	}
	for _, path := range paths {
		switch class := daskClassOf(path); {
		case class == 0:
			t.Errorf("%s has no class; give it one in daskKinds", path)
		case class == daskLost && strings.Contains(path, ".spec."):
			t.Errorf("%s has no effect, but each field of these specs may protect or limit the cluster", path)
		}
	}
}

func TestAFieldThatDasksTableLacksHasNoClass(t *testing.T) {
	for _, path := range []string{
		"DaskCluster.spec.tls",
		"DaskCluster.spec.worker.maximum",
		"DaskCluster.spec.scheduler.service.firewall",
		"DaskWorkerGroup.spec.worker.spec.containers.sandbox",
		"DaskAutoscaler.spec.maximum.perHour",
	} {
		if class := daskClassOf(path); class != 0 {
			t.Errorf("%s has the class %d", path, class)
		}
	}
}
