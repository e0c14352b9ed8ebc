package desired

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

const withRayCluster = "object: {kind: RayCluster, name: ray}"

var builder = Builder{Cluster: "train", Namespace: "ml"}

// specOf returns a spec with a head and one type of worker.
func specOf(block string) provider.Spec {
	return provider.Spec{
		Settings: []byte(block),
		Templates: []provider.Template{
			{Type: "head", Role: provider.Head, Config: []byte("{image: ray}")},
			{Type: "cpu", Config: []byte("{image: ray}")},
		},
	}
}

func build(t *testing.T, spec provider.Spec) *State {
	t.Helper()
	state, err := builder.Build(spec)
	if err != nil {
		t.Fatal(err)
	}
	return state
}

func describe(objects []*apply.Object) []string {
	var described []string
	for _, object := range objects {
		described = append(described, object.Kind.Describe(object.GetName()))
	}
	return described
}

func expectList(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got:\n  %s\nwant:\n  %s", strings.Join(got, "\n  "), strings.Join(want, "\n  "))
	}
}

func TestObjectsComeBeforeWhatUsesThem(t *testing.T) {
	spec := specOf(withRayCluster + `
volumes: {shared: {size: 1Gi, mount_path: /shared}}
manifests: [{apiVersion: v1, kind: ConfigMap, metadata: {name: extra}}]
companions: {cache: {image: redis, ports: [6379]}}`)
	spec.Templates[0].Process.TokenEnv = "TOKEN"
	spec.Autoscaler = &provider.Autoscaler{Image: "podscale"}
	expectList(t, describe(build(t, spec).Objects(Secrets{Token: "secret"})),
		"configmap/podscale-train-record",
		"configmap/podscale-train-status",
		"lease/podscale-train-lock",
		"secret/podscale-train-token",
		"persistentvolumeclaim/podscale-train-volume-shared",
		"configmap/extra",
		"service/train-cache",
		"deployment/train-cache",
		"service/train-head",
		"raycluster/ray",
		"serviceaccount/podscale-train-autoscaler",
		"role/podscale-train-autoscaler",
		"rolebinding/podscale-train-autoscaler",
		"deployment/podscale-train-autoscaler",
	)
}

func TestAPlainClusterNeedsOnlyItsStoreAndTheHeadsService(t *testing.T) {
	objects := build(t, specOf("{}")).Objects(Secrets{})
	expectList(t, describe(objects),
		"configmap/podscale-train-record",
		"configmap/podscale-train-status",
		"lease/podscale-train-lock",
		"service/train-head",
	)
	for _, object := range objects {
		if holdsState := object.Kind != apply.Service; object.CreateOnly != holdsState {
			t.Errorf("%s: CreateOnly is %t", object.GetName(), object.CreateOnly)
		}
	}
}

func TestOnlyWhatTheAutoscalerMayWriteIsRestorable(t *testing.T) {
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1"
	state := build(t, specOf(`
volumes: {shared: {size: 1Gi, mount_path: /shared}}
manifests:
- {`+rbac+`, kind: Role, metadata: {name: ours}}
- {`+rbac+`, kind: RoleBinding, metadata: {name: to-ours}, roleRef: {kind: Role, name: ours}}
- {`+rbac+`, kind: RoleBinding, metadata: {name: to-theirs}, roleRef: {kind: ClusterRole, name: ours}}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}}`))
	kind := schema.GroupVersionKind{Group: "scheduling.k8s.io", Version: "v1", Kind: "PriorityClass"}
	state.ServedKinds[kind] = apply.Kind{Name: kind.Kind, ClusterWide: true}
	expectList(t, describe(state.RestorableObjects()), "role/ours", "rolebinding/to-ours")
}

func TestAJobThatMayHaveExpiredIsSkippedOnlyIfTheSameRunWasStarted(t *testing.T) {
	job := func(fields string, runs map[string]string) *apply.Object {
		state := build(t, specOf("companions: {once: {kind: Job, "+fields+"}}"))
		state.JobRuns = runs
		objects := state.ExtraObjects()
		return objects[slices.IndexFunc(objects, func(o *apply.Object) bool { return o.Kind == apply.Job })]
	}
	first := job("image: a, ttl_seconds: 5", nil)
	if first.SkipIfMissing {
		t.Error("a Job that was never started is skipped")
	}
	runs := map[string]string{first.GetName(): first.GetAnnotations()[names.AnnotationRun]}
	for fields, want := range map[string]bool{
		"image: a, ttl_seconds: 5":  true,
		"image: a, ttl_seconds: 60": true,
		"image: b, ttl_seconds: 5":  false,
		"image: a":                  false,
	} {
		if got := job(fields, runs).SkipIfMissing; got != want {
			t.Errorf("%s: SkipIfMissing is %t", fields, got)
		}
	}
}
