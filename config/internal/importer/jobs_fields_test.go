package importer

import (
	"os"
	"strings"
	"testing"
)

func TestEveryFieldOfTheRayJobCRDHasAClass(t *testing.T) {
	checkCRDAgainstTable(t, "ray.io_rayjobs.yaml", rayJobFields, rayJobCondition+"ttlSeconds")
}

func TestEveryFieldOfARayJobIsTreatedAsItsClassSays(t *testing.T) {
	const manifest = `{kind: RayJob, metadata: {name: k}, spec: {entrypoint: x, deletionStrategy: {deletionRules: [{}]},
  rayClusterSpec: {headGroupSpec: {template: {}}}}}`
	for path, field := range rayJobFields {
		steps := strings.Split(strings.Replace(path, rayJobRule, rayJobRule+"0.", 1), ".")
		checkTreatedAsItsClassSays(t, manifest, steps, field)
	}
}

// The DaskJob's CRD is made of a DaskCluster's schema, and of a pod's spec and metadata like those of a worker.
func TestEveryFieldOfADaskJobHasAClass(t *testing.T) {
	text, err := os.ReadFile("testdata/dask-fields.txt")
	if err != nil {
		t.Fatal(err)
	}
	paths := []string{"DaskJob.status", "DaskJob.spec.cluster.metadata.labels"}
	for listed := range strings.FieldsSeq(string(text)) {
		if rest, found := strings.CutPrefix(listed, "DaskCluster."); found {
			paths = append(paths, "DaskJob.spec.cluster."+rest)
		}
		if rest, found := strings.CutPrefix(listed, "DaskCluster.spec.worker."); found && rest != "replicas" {
			paths = append(paths, "DaskJob.spec.job."+rest)
		}
	}
	for _, path := range paths {
		if daskClassOf(path) == 0 {
			t.Errorf("%s has no class; give it one in daskKinds", path)
		}
	}
	if class := daskClassOf("DaskJob.spec.job.spec.sandbox"); class != 0 {
		t.Errorf("a field that a pod lacks has the class %d", class)
	}
}
