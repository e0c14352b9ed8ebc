package e2e

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/podscale/podscale/test/sandbox"
)

// smallCRD returns a CRD that accepts any content, and whose scale subresource sets the field at replicasPath.
func smallCRD(group, kind, replicasPath string) string {
	return fmt.Sprintf(`---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[2]s}
spec:
  group: %[2]s
  scope: Namespaced
  names: {kind: %[3]s, plural: %[1]ss}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {scale: {specReplicasPath: %[4]s, statusReplicasPath: .status.replicas}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`, strings.ToLower(kind), group, kind, replicasPath)
}

// TestObjectsOfAnyKindWithNoOperator takes the Dask operator's own CRDs from the folder in DASK_CRDS, if that is set.
func TestObjectsOfAnyKindWithNoOperator(t *testing.T) {
	u := onControlPlane(t)
	contains(t, u.try("objects", "list", "widgets").stderr, "the CRD for widgets is missing")
	u.box.Kubectl(t, smallCRD("example.org", "Widget", ".spec.size"), "apply", "-f", "-")
	daskCRDs := smallCRD("kubernetes.dask.org", "DaskCluster", ".spec.worker.replicas") +
		smallCRD("kubernetes.dask.org", "DaskWorkerGroup", ".spec.worker.replicas") +
		smallCRD("kubernetes.dask.org", "DaskAutoscaler", ".spec.maximum")
	u.box.Kubectl(t, daskCRDs, "create", "-f", cmp.Or(os.Getenv("DASK_CRDS"), "-"))
	u.box.AwaitKinds(t, "widgets", "daskclusters", "daskworkergroups", "daskautoscalers")
	const widget = "{apiVersion: example.org/v1, kind: Widget, metadata: {name: w}, spec: {size: 2}}\n"

	const gadget = "{apiVersion: example.org/v1, kind: Gadget, metadata: {name: g}}"
	r := u.try("objects", "apply", u.file(widget+"---\n"+gadget))
	if r.code != 1 || u.run("objects", "list", "widget") != "" {
		t.Errorf("a file with one unknown kind: %+v", r)
	}
	equal(t, "the first apply", u.feed(widget, "objects", "apply", "-"), "widget/w created")
	equal(t, "the second", u.feed(widget, "objects", "apply", "-"), "widget/w unchanged")
	u.run("objects", "scale", "Widget/w", "--replicas", "0")
	contains(t, u.run("objects", "get", "widgets.example.org/w", "-o", "yaml"), "size: 0")
	equal(t, "an apply after a scale", u.feed(widget, "objects", "apply", "-"), "widget/w changed")
	sandbox.Eventually(t, func() error { // on a busy machine the timeout may pass before the first read of the object
		r := u.try("objects", "scale", "widget/w", "--replicas", "1", "--wait", "--timeout", "2s")
		const want = "the operator does nothing: widget/w has no status"
		return unless(strings.Contains(r.stderr, want), "got %s", r.stderr)
	})
	u.kubectl("patch", "widget/w", "--type=merge", "-p", `{"status": {"replicas": 3, "phase": "Running"}}`)
	u.run("objects", "scale", "widget/w", "--replicas", "3", "--wait")

	u.run("objects", "apply", loaderSample("daskcluster.yaml"))
	u.run("objects", "scale", "daskcluster/frames", "--replicas", "0")
	u.run("objects", "scale", "daskcluster/frames", "--group", "highmem", "--replicas", "4")
	replicas := func() string {
		return u.kubectl("get", "daskcluster/frames", "daskworkergroup/highmem",
			"-o", "jsonpath={..spec.worker.replicas}")
	}
	equal(t, "Dask's replicas", replicas(), "0 4")
	u.run("objects", "scale", "daskworkergroup/highmem", "--replicas", "0")
	equal(t, "Dask's replicas then", replicas(), "0 0")
	for range 2 {
		u.run("objects", "delete", "daskcluster/frames", "--wait")
	}
	equal(t, "Dask's clusters", u.run("objects", "list", "daskclusters", "-o", "json"), "[]")
}

const simulatedRayCluster = `
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: theirs}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 1
      minReplicas: 1
      maxReplicas: 9
      template: {spec: {containers: [{name: ray, image: ray, resources: {limits: {cpu: 2}}}]}}
`

// replicasOf returns the replicas of a RayCluster's first worker group.
func (u *user) replicasOf(rayCluster string) string {
	return u.kubectl("get", "raycluster/"+rayCluster, "-o", "jsonpath={..spec.workerGroupSpecs[0].replicas}")
}

func TestARayClusterIsAdoptedWithItsGroupsAsTypes(t *testing.T) {
	u := onControlPlane(t)
	stop := u.box.KubeRay(t, u.namespace, u.kubeconfig)
	const ofWorkers = "ray.io/node-type=worker"
	u.feed(simulatedRayCluster, "objects", "apply", "-", "--wait")
	u.run("objects", "scale", "raycluster/theirs", "--replicas", "2", "--wait")
	equal(t, "workers", len(u.pods(ofWorkers)), 2)

	u.up(u.file("{cluster_name: c, framework: none, provider: {object: {kind: RayCluster, name: theirs}}}"))
	u.run("request", "c", "--cpus", "10", "--wait")
	equal(t, "workers for 10 CPUs", len(u.pods(ofWorkers)), 5)
	edited := u.file(`{cluster_name: c, framework: none, provider: {type: kubernetes},
		available_node_types: {cpu: {node_config: {image: ray}}}}`)
	nodes := decode[[]any](t, u.run("nodes", "list", edited, "-o", "json"))
	equal(t, "nodes, by a file that has lost its object", len(nodes), 6)
	u.run("scale", "c", "cpu=0", "--wait")
	equal(t, "workers after a pin below minReplicas", len(u.pods(ofWorkers)), 1)

	stop()
	u.run("scale", "c", "cpu=3")
	u.awaitWords("c", "2 nodes unschedulable: the operator does nothing")
	u.downLeavesNothing("c")
	equal(t, "the replicas of the object, which stays", u.replicasOf("theirs"), "3")
}

func TestARealJobScalesARayClusterAndOnlyNamedPodsGo(t *testing.T) {
	u := onNode(t)
	operator := u.box.Proxy(t)
	u.box.KubeRay(t, u.namespace, operator.Kubeconfig)
	const ofWorkers = "ray.io/node-type=worker"
	file := strings.NewReplacer(
		"  type: kubernetes\n", "  object: {kind: RayCluster}\n",
		"max_workers: 4", "max_workers: 2",
	).Replace(read(t, example("ray/cluster.yaml")))
	u.up(u.file(file))
	equal(t, "workers at first", len(u.pods(ofWorkers)), 0)
	equal(t, "the job's answer", u.python("demo", joinRay+`
ray.get(ray.util.placement_group([{"CPU": 1}] * 2).ready())
say(ray.get(ray.remote(num_cpus=0)(lambda: 42).remote()))`), "42")
	pods := u.pods(ofWorkers)
	equal(t, "workers for the job", len(pods), 2)
	u.awaitPods(ofWorkers, 0)
	equal(t, "pods that the operator made, with the head", operator.Count(`^POST .*/pods$`), 3)
	equal(t, "the replicas", u.replicasOf("demo"), "0")
	for _, request := range operator.Requests(`^DELETE .*/pods/`) {
		if !slices.Contains(pods, request[strings.LastIndex(request, "/")+1:]) {
			t.Errorf("the operator made the request %s", request)
		}
	}
	u.downLeavesNothing("demo")
	equal(t, "the object and its pods", u.kubectl("get", "rayclusters,pods", "-o", "name"), "")
}
