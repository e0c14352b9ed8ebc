package e2e

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const daskOperatorFile = `apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: survey
  labels: {team: maps, tier: cluster, kubectl.kubernetes.io/kept: label}
  annotations: {networking.gke.io/load-balancer-type: Internal, kubectl.kubernetes.io/dropped: annotation}
spec:
  scheduler:
    metadata: {labels: {tier: scheduler}, annotations: {example.com/scheme: private}}
    spec: {containers: [{name: scheduler, image: dask, args: [dask, scheduler]}]}
    service:
      type: LoadBalancer
      loadBalancerSourceRanges: [10.0.0.0/8]
      selector: {dask.org/cluster-name: survey, dask.org/component: scheduler}
      ports: [{name: tcp-comm, port: 8786}]
  worker:
    replicas: 2
    spec:
      affinity:
        podAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: zone, labelSelector: {matchLabels: {dask.org/cluster-name: survey}}}
      containers:
        - {name: worker, image: dask, args: [dask, worker]}
        - {name: probe, image: dask}
        - {name: pinned, image: dask, env: [{name: DASK_WORKER_NAME, value: own}]}
---
apiVersion: kubernetes.dask.org/v1
kind: DaskWorkerGroup
metadata:
  name: tiles
  labels: {tier: group, disk: group, shard: 7, dask.org/component: workergroup}
  annotations: {example.com/role: reader, kopf.zalando.org/state: dropped}
spec:
  cluster: survey
  worker:
    metadata: {labels: {disk: pod, sidecar.istio.io/inject: "true"}}
    spec: {containers: [{name: worker, image: dask, args: [dask, worker]}]}
`

// renderedDaskObjects decodes the objects of one kind from the output of render.
func renderedDaskObjects[T any](t *testing.T, rendered, kind string) []T {
	var objects []T
	for text := range strings.SplitSeq(rendered, "---\n") {
		if strings.Contains(text, "\nkind: "+kind+"\n") {
			var object T
			must(t, yaml.Unmarshal([]byte(text), &object))
			objects = append(objects, object)
		}
	}
	return objects
}

func renderedDaskPods(t *testing.T, rendered string) map[string]corev1.Pod {
	pods := map[string]corev1.Pod{}
	for _, pod := range renderedDaskObjects[corev1.Pod](t, rendered, "Pod") {
		pods[pod.Labels[provider.TagNodeType]] = pod
	}
	return pods
}

// expectDaskMetadata compares labels or annotations, apart from those that podscale puts on every object.
func expectDaskMetadata(t *testing.T, what string, got map[string]string, want ...string) {
	t.Helper()
	var pairs []string
	for key, value := range got {
		domain, _, _ := strings.Cut(key, "/")
		isOwn := domain == "karpenter.sh" || domain == "cluster-autoscaler.kubernetes.io"
		if !isOwn && !strings.HasSuffix(domain, "podscale.io") && key != "kubectl.kubernetes.io/default-container" {
			pairs = append(pairs, key+"="+value)
		}
	}
	if diff := cmp.Diff(slices.Sorted(slices.Values(want)), slices.Sorted(slices.Values(pairs))); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestADaskClusterGetsThePodsAndServiceOfItsOperator(t *testing.T) {
	u := onControlPlane(t)
	file := u.file(daskOperatorFile)
	u.run("up", "--dry-run", file)
	rendered := u.run("render", file)
	pods := renderedDaskPods(t, rendered)
	const (
		cluster  = "dask.org/cluster-name=survey"
		team     = "team=maps"
		kept     = "kubectl.kubernetes.io/kept=label"
		noIstio  = "sidecar.istio.io/inject=false"
		internal = "networking.gke.io/load-balancer-type=Internal"
	)
	expectDaskMetadata(t, "the scheduler's labels", pods["scheduler"].Labels,
		cluster, team, kept, noIstio, "dask.org/component=scheduler", "tier=scheduler")
	expectDaskMetadata(t, "a worker's labels", pods["worker"].Labels, cluster, team, kept, noIstio,
		"dask.org/component=worker", "dask.org/workergroup-name=survey-default", "tier=cluster")
	expectDaskMetadata(t, "the group's labels", pods["tiles"].Labels, cluster, team, kept,
		"sidecar.istio.io/inject=true",
		"dask.org/component=worker", "dask.org/workergroup-name=tiles", "tier=group", "disk=pod", "shard=7")
	expectDaskMetadata(t, "the group's annotations", pods["tiles"].Annotations, internal, "example.com/role=reader")

	var variables []string
	for _, container := range pods["worker"].Spec.Containers[1:] {
		for _, variable := range container.Env {
			if variable.ValueFrom != nil {
				variable.Value = variable.ValueFrom.FieldRef.FieldPath
			}
			variables = append(variables, container.Name+" "+variable.Name+"="+variable.Value)
		}
	}
	slices.Sort(variables)
	equal(t, "the sidecars' variables", "\n"+strings.Join(variables, "\n"), `
pinned DASK_SCHEDULER_ADDRESS=tcp://survey-scheduler:8786
pinned DASK_WORKER_NAME=own
probe DASK_SCHEDULER_ADDRESS=tcp://survey-scheduler:8786
probe DASK_WORKER_NAME=metadata.name`)

	services := renderedDaskObjects[corev1.Service](t, rendered, "Service")
	i := slices.IndexFunc(services, func(service corev1.Service) bool { return service.Name == "survey-scheduler" })
	must(t, unless(i >= 0, "the scheduler's Service is not in:\n%s", rendered))
	service := services[i]
	expectDaskMetadata(t, "the Service's annotations", service.Annotations, internal, "example.com/scheme=private")
	expectDaskMetadata(t, "the Service's labels", service.Labels,
		cluster, team, kept, "dask.org/component=scheduler", "tier=scheduler")
	equal(t, "who may call", fmt.Sprint(service.Spec.Type, service.Spec.LoadBalancerSourceRanges),
		"LoadBalancer[10.0.0.0/8]")
}

func TestSelectorsFollowADaskClusterThatIsRenamed(t *testing.T) {
	u := onControlPlane(t)
	rendered := u.run("render", "--name", "trial", u.file(daskOperatorFile+`---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: closed}
spec:
  podSelector:
    matchLabels: {dask.org/cluster-name: survey}
    matchExpressions: [{key: dask.org/workergroup-name, operator: In, values: [survey-default, tiles]}]
`))
	worker := renderedDaskPods(t, rendered)["worker"]
	equal(t, "the worker's group", worker.Labels["dask.org/workergroup-name"], "trial-default")
	selector := renderedDaskObjects[networkingv1.NetworkPolicy](t, rendered, "NetworkPolicy")[0].Spec.PodSelector
	equal(t, "the policy's cluster", selector.MatchLabels["dask.org/cluster-name"], "trial")
	equal(t, "the policy's groups", fmt.Sprint(selector.MatchExpressions[0].Values), "[trial-default tiles]")
	var near []string
	for _, term := range worker.Spec.Affinity.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
		near = slices.AppendSeq(near, maps.Values(term.LabelSelector.MatchLabels))
	}
	equal(t, "the clusters that a worker must be near", fmt.Sprint(near), "[trial]")
}

func TestAMistakeInADaskManifestNamesTheUsersKeyAndLine(t *testing.T) {
	u := onControlPlane(t)
	for _, test := range []struct{ old, changed, key string }{
		{"team: maps", "team: two words", "metadata.labels.team"},
		{"replicas: 2", "replicas: 2.5", "spec.worker.replicas"},
		{"replicas: 2", "replicas: 99999", "spec.worker.replicas"},
		{"loadBalancerSourceRanges", "loadBalancerSourceRange", "spec.scheduler.service.loadBalancerSourceRange"},
		{"{name: scheduler, image: dask,", "{name: scheduler,", "spec.scheduler.spec"},
		{"disk: pod", "disk: two words", "spec.worker.metadata.labels.disk"},
		{"name: tiles", "name: worker", "metadata.name"},
	} {
		before, after, _ := strings.Cut(daskOperatorFile, test.old)
		r := u.try("validate", u.file(before+test.changed+after))
		position := fmt.Sprintf("cluster.yaml:%d:", strings.Count(before, "\n")+1)
		named := slices.ContainsFunc(strings.Split(r.stderr, "\n"), func(line string) bool {
			return strings.Contains(line, position) && strings.Contains(line, ": "+test.key+": ")
		})
		if r.code != 2 || !named {
			t.Errorf("%s: want %s at %s, got exit %d:\n%s", test.changed, test.key, position, r.code, r.stderr)
		}
	}
}

// daskGPUPod returns a worker's pod with one accelerator, and further keys in its spec.
func daskGPUPod(resource, keys string) string {
	return fmt.Sprintf(`{kind: Pod, metadata: {name: survey}, spec: {%s containers: [
  {name: dask, image: dask, args: [dask, worker], resources: {limits: {%s: 1}}}]}}`, keys, resource)
}

func TestDasksSchedulerToleratesTheMachinesThatItsWorkerSelects(t *testing.T) {
	u := onControlPlane(t)
	const affinity = `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {
    nodeSelectorTerms: [{matchExpressions: [{key: pool, operator: Exists}]}]}}},`
	for _, test := range []struct{ resource, keys, want string }{
		{"nvidia.com/gpu", "nodeSelector: {pool: gpu},", "[nvidia.com/gpu]"},
		{"nvidia.com/mig-1g.5gb", affinity, "[nvidia.com/gpu]"},
		{"amd.com/gpu", "nodeSelector: {a: b}, tolerations: [{key: spot, operator: Exists}],", "[amd.com/gpu spot]"},
		{"nvidia.com/gpu", "", "[]"}, // This scheduler can run anywhere, so it keeps off the costly machines.
		{"cpu", "nodeSelector: {pool: small},", "[]"},
	} {
		scheduler := renderedDaskPods(t, u.run("render", u.file(daskGPUPod(test.resource, test.keys))))["scheduler"]
		var taints []string
		for _, toleration := range scheduler.Spec.Tolerations {
			taints = append(taints, toleration.Key)
		}
		slices.Sort(taints)
		equal(t, test.resource+" with "+test.keys, fmt.Sprint(taints), test.want)
	}
}

// A revision is computed from the node type and from the patches that replace nodes, so those must stay as released.
func TestImportedDaskNodesOfTheLastReleaseAreNotReplaced(t *testing.T) {
	u := onControlPlane(t)
	release := u.withPrograms(sandbox.ReleasePrograms(t))
	type file struct {
		Types    map[string]any `json:"available_node_types"`
		Provider struct{ Patches []map[string]any }
	}
	for _, text := range []string{daskOperatorFile, daskGPUPod("nvidia.com/gpu", "nodeSelector: {pool: gpu},")} {
		for _, name := range []string{"survey", "trial"} {
			args := []string{"convert", "-o", "json", "--name", name, u.file(text)}
			today, released := decode[file](t, u.run(args...)), decode[file](t, release.run(args...))
			if diff := cmp.Diff(released.Types, today.Types); diff != "" || len(released.Types) < 2 {
				t.Errorf("the %d node types of %s (-released +today):\n%s", len(released.Types), name, diff)
			}
			for _, patch := range today.Provider.Patches {
				equal[any](t, "replace_nodes", patch["replace_nodes"], false)
			}
		}
	}
}

func TestDasksScriptsRunUnderPython38(t *testing.T) {
	t.Parallel()
	scripts := sandbox.Root() + "/autoscaler/internal/framework/dask"
	old := sandbox.ControlPlane(t).Python(t, "dask-2023.5", "testdata/dask_python38.py", scripts)
	r := finish(old, "")
	equal(t, "the output, beside "+r.stderr, r.stdout, "3.8 demand=1 workers=old workers_after_stop=0\n")
}
