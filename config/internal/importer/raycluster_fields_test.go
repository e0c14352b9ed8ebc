package importer

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	doc "github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/test/sandbox"
)

func TestEveryFieldOfTheRayClusterCRDHasAClass(t *testing.T) {
	checkCRDAgainstTable(t, "ray.io_rayclusters.yaml", rayFields, rayGroup+"numOfHosts")
}

func TestEveryFieldOfARayServiceHasAClassAndIsTreatedAsThatSays(t *testing.T) {
	checkCRDAgainstTable(t, "ray.io_rayservices.yaml", rayServiceFields, rayServiceSpec+"serveConfigV2")
	const manifest = `{kind: RayService, metadata: {name: k},
  spec: {rayClusterConfig: {headGroupSpec: {template: {}}}}}`
	for path, field := range rayServiceFields {
		checkTreatedAsItsClassSays(t, manifest, strings.Split(path, "."), field)
	}
}

// checkCRDAgainstTable reports each field of a CRD's spec that has no class. The walk must reach deepField.
func checkCRDAgainstTable(t *testing.T, file string, table rayTable, deepField string) {
	text, err := os.ReadFile(filepath.Join(sandbox.KubeRayCRDFolder(t), file))
	sandbox.Must(t, err)
	var crd yaml.Node
	sandbox.Must(t, yaml.Unmarshal(text, &crd))
	var visited []string
	var visit func(section string, schema *yaml.Node)
	visit = func(section string, schema *yaml.Node) {
		if items := doc.Get(schema, "items"); items != nil {
			schema = items
		}
		for name, field := range doc.Entries(doc.Get(schema, "properties")) {
			path := section + name.Value
			visited = append(visited, path)
			if table[path].class == 0 {
				t.Errorf("%s has no class", path)
			}
			if len(table.names(path+".")) > 0 {
				visit(path+".", field)
			}
		}
	}
	for _, version := range doc.Items(doc.Get(crd.Content[0], "spec", "versions")) {
		visit(raySpec, doc.Get(version, "schema", "openAPIV3Schema", "properties", "spec"))
	}
	if !slices.Contains(visited, deepField) {
		t.Errorf("the walk found only %v", visited)
	}
}

// The table would be of no use if the converter did something else than it says.
func TestEveryFieldOfARayClusterIsTreatedAsItsClassSays(t *testing.T) {
	const manifest = `{kind: RayCluster, metadata: {name: k}, spec: {
  headGroupSpec: {template: {}}, workerGroupSpecs: [{groupName: g, template: {}}]}}`
	sections := []string{
		rayHead, rayGroup, rayAutoscaler, rayAuth, rayTLS, rayPolicyRules, rayPolicy, rayRedis,
		rayLabels, rayAnnotations,
		raySpec,
	}
	for path, field := range rayFields {
		section := sections[slices.IndexFunc(sections, func(s string) bool { return strings.HasPrefix(path, s) })]
		steps := strings.Split(strings.Trim(strings.Replace(section, rayGroup, rayGroup+"0", 1), "."), ".")
		checkTreatedAsItsClassSays(t, manifest, append(steps, strings.TrimPrefix(path, section)), field)
	}
}

// checkTreatedAsItsClassSays sets the key at a path of a manifest, and compares what the import says with its class.
func checkTreatedAsItsClassSays(t *testing.T, manifest string, path []string, field rayField) {
	t.Helper()
	documents, _ := doc.Parse([]byte(manifest))
	doc.Set(doc.Ensure(documents[0], path[:len(path)-1]...), path[len(path)-1], "true")
	text, _ := doc.Marshal(documents[0])
	documents, _ = doc.Parse(text)
	_, problems := Import(documents, doc.NewOrigins(text), Options{})

	class := rayTranslated
	for _, problem := range problems {
		switch {
		case !slices.Equal(problem.Path, path):
		case problem.Unsupported:
			class = rayRefused
		case strings.HasPrefix(problem.Message, "has no effect"):
			class = rayLost
		}
	}
	if class != field.class || (class == rayTranslated) != (field.reason == "") {
		t.Errorf("%s is of class %d, and the import gave %v", path, field.class, problems)
	}
}
