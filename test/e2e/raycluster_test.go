package e2e

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/test/sandbox"
)

// comparedManifests are RayClusters that differ in how KubeRay builds their pods and Services. Each has three pods.
const comparedManifests = `
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: plain, annotations: {ray.io/enable-serve-service: "true"}}
spec:
  headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}
  workerGroupSpecs:
    - groupName: slices
      replicas: 1
      minReplicas: 1
      maxReplicas: 1
      numOfHosts: 2
      template: {spec: {containers: [{name: ray, image: ray}]}}
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: custom}
spec:
  headServiceAnnotations: {example.org/scheme: internal}
  headGroupSpec:
    serviceType: LoadBalancer
    labels: {tier: front}
    headService:
      metadata: {name: door, labels: {own: label}, annotations: {example.org/scheme: public, example.org/zone: b}}
      spec: {loadBalancerSourceRanges: [10.0.0.0/8], ports: [{name: extra, port: 1234}]}
    template:
      metadata: {labels: {app.kubernetes.io/name: mine, ray.io/group: ignored}, annotations: {note: kept}}
      spec:
        containers: [{name: ray, image: ray, ports: [{name: grpc, containerPort: 8888}, {containerPort: 7777}]}]
  workerGroupSpecs:
    - groupName: cpu
      replicas: 2
      minReplicas: 2
      maxReplicas: 2
      labels: {zone: b}
      template:
        metadata: {labels: {zone: a}}
        spec: {containers: [{name: ray, image: ray, ports: [{name: metrics, containerPort: 9090}]}]}
`

// theirs leaves out the labels and annotations that podscale adds for its own use.
func theirs(entries map[string]string) map[string]string {
	entries = maps.Clone(entries)
	maps.DeleteFunc(entries, func(key, _ string) bool {
		prefixes := []string{"podscale.io/", "ray-", "cluster.ray.io/", "cluster-autoscaler.", "karpenter.sh/"}
		return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return entries
}

// describeRayObjects lists the pods and Services that have KubeRay's labels. It describes a selector by the pods that
// it selects, since podscale selects the head by labels that the heads of earlier releases have too.
func (u *user) describeRayObjects() []string {
	var lines []string
	pods := u.box.LivePods(u.t, u.namespace, "ray.io/cluster")
	for _, pod := range pods {
		ports := pod.Spec.Containers[0].Ports
		lines = append(lines, fmt.Sprint("pod ", theirs(pod.Labels), theirs(pod.Annotations), ports))
	}
	services, err := u.box.Client.CoreV1().Services(u.namespace).List(u.t.Context(), metav1.ListOptions{})
	must(u.t, err)
	for _, service := range services.Items {
		if len(theirs(service.Labels)) == 0 {
			continue
		}
		spec := service.Spec
		var facts []string
		for _, port := range spec.Ports {
			port.NodePort = 0
			facts = append(facts, port.String())
		}
		for _, pod := range pods {
			if labels.SelectorFromSet(spec.Selector).Matches(labels.Set(pod.Labels)) {
				facts = append(facts, pod.Labels["ray.io/identifier"])
			}
		}
		slices.Sort(facts)
		isHeadless := spec.ClusterIP == corev1.ClusterIPNone
		lines = append(lines, fmt.Sprintln(service.Name, theirs(service.Labels), theirs(service.Annotations), spec.Type,
			isHeadless, spec.PublishNotReadyAddresses, spec.LoadBalancerSourceRanges, facts))
	}
	slices.Sort(lines)
	return lines
}

func TestAnImportedRayClusterHasThePodsAndServicesOfKubeRays(t *testing.T) {
	operated := onControlPlane(t)
	operated.box.KubeRay(t, operated.namespace, operated.kubeconfig)
	operated.kubectl("apply", "-f", operated.file(comparedManifests))
	operated.awaitPods("ray.io/cluster", 6)
	want := operated.describeRayObjects()
	equal(t, "KubeRay's pods and Services", len(want), 10)

	u := newUser(t, operated.box)
	for _, name := range []string{"plain", "custom"} {
		u.startWithoutRay(u.file(comparedManifests), name)
	}
	equal(t, "the objects", strings.Join(u.describeRayObjects(), "\n"), strings.Join(want, "\n"))
}

// startWithoutRay runs an autoscaler until a cluster has three pods. With no Ray to answer, it would never be done.
func (u *user) startWithoutRay(file, name string) {
	u.t.Helper()
	running := u.start("up", file, "--name", name, "--metrics-address=0")
	u.awaitPods("podscale.io/cluster="+name, 3)
	running.abandon()
}

// abandon presses Ctrl-C on a command that is still waiting, and so exits with an error.
func (p *process) abandon() {
	must(p.t, p.Process.Signal(os.Interrupt))
	_ = p.wait()
}

// releasedManifest uses all that goes into a revision. It takes further keys of the spec.
const releasedManifest = `
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: old}
spec:
  %s
  headGroupSpec:
    rayStartParams: {num-cpus: "0", port: "6380"}
    template: {spec: {containers: [{name: ray, image: ray, command: [cd /tmp], envFrom: []}]}}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 2
      labels: {zone: b}
      resources: {special: "1"}
      template:
        spec:
          initContainers: [{name: wait, image: ray, args: [nslookup $FQ_RAY_IP]}]
          containers: [{name: ray, image: ray}, {name: logs, image: ray}]
`

func (u *user) revisions() string {
	return u.kubectl("get", "pods", "-o", `jsonpath={.items[*].metadata.labels.podscale\.io/revision}`)
}

func TestARayClusterOfTheLastReleaseKeepsItsRevisionsAndGetsItsService(t *testing.T) {
	u := onControlPlane(t)
	file := u.file(fmt.Sprintf(releasedManifest, "rayVersion: 2.54.0"))
	u.withPrograms(sandbox.ReleasePrograms(t)).startWithoutRay(file, "old")
	sorted := func() string { return fmt.Sprint(slices.Sorted(strings.FieldsSeq(u.revisions()))) }
	before := sorted()
	equal(t, "the release's revisions", len(strings.Fields(before)), 3)

	running := u.start("up", file, "--metrics-address=0")
	sandbox.Eventually(t, func() error {
		address, _ := u.box.TryKubectl("", "-n", u.namespace, "get", "service/old-head-svc",
			"-o", "jsonpath={.spec.clusterIP}")
		return unless(address == corev1.ClusterIPNone, "the Service has the address %q", address)
	})
	u.kubectl("delete", "pods", "--all", "--wait=false")
	u.awaitPods("ray.io/cluster=old", 3)
	u.awaitPods("", 3)
	running.abandon()
	equal(t, "the revisions of the pods that took their place", sorted(), before)
}

func TestARayClusterThatIsNowRefusedSaysWhyAndCanBeTakenDown(t *testing.T) {
	u := onControlPlane(t)
	file := u.file(fmt.Sprintf(releasedManifest, "managedBy: kueue.x-k8s.io/multikueue"))
	u.withPrograms(sandbox.ReleasePrograms(t)).startWithoutRay(file, "old")
	before := u.nodeUIDs()

	const key = ":6:3: spec.managedBy: is not supported"
	refused := u.try("up", file)
	equal(t, "the exit code of up", refused.code, 2)
	contains(t, refused.stderr, key)
	status := u.try("status", "old")
	contains(t, status.stdout+status.stderr, key, "podscale down")
	running := u.start("autoscale", "--name", "old", "--metrics-address=0")
	running.await(key)
	running.abandon()
	equal(t, "the nodes", u.nodeUIDs(), before)
	u.downLeavesNothing(file)
}

func TestARayClusterThatTheReleaseRanWithoutItsProtectionIsHaltedAndSaysWhatToDo(t *testing.T) {
	for field, want := range map[string]string{
		"tlsOptions: {enabled: true}": "was started with other security than the file asks for; " +
			"run `podscale up --restart-head`",
		"networkPolicy: {}": "asks for a networkPolicy, and the cluster has none; run `podscale up`",
	} {
		t.Run(field, func(t *testing.T) {
			u := onControlPlane(t)
			file := u.file(fmt.Sprintf(releasedManifest, field))
			u.withPrograms(sandbox.ReleasePrograms(t)).startWithoutRay(file, "old")
			before := u.nodeUIDs()
			running := u.start("autoscale", "--name", "old", "--metrics-address=0")
			running.await(want)
			running.abandon()
			equal(t, "the nodes", u.nodeUIDs(), before)
			u.downLeavesNothing(file)
		})
	}
}

const protectedManifest = `
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: guarded}
spec:
  authOptions: {}
  enableInTreeAutoscaling: true
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}
    template: &template
      spec:
        containers:
          - name: ray
            image: %q
            command: ["export GREETING=hello && cd /tmp"]
            resources: {requests: {cpu: 10m, memory: 64Mi}, limits: {cpu: 1, memory: 3Gi}}
  workerGroupSpecs: [{groupName: cpu, maxReplicas: 1, template: *template}]
`

// callsThroughTheService runs a task, and then calls the dashboard through KubeRay's Service with and without a token.
const callsThroughTheService = joinRay + `
import os, subprocess, urllib.error, urllib.request
say(ray.get(ray.remote(lambda: os.environ["GREETING"]).remote()))
def code(headers):
    try:
        request = urllib.request.Request("http://guarded-head-svc:8265/api/jobs/", headers=headers)
        return urllib.request.urlopen(request).status
    except urllib.error.HTTPError as error:
        return error.code
token = subprocess.check_output(["ray", "get-auth-token"], text=True).strip()
say(code({}), code({"Authorization": "Bearer " + token}))`

func TestARayClusterWithAuthOptionsScalesAndRefusesACallWithNoToken(t *testing.T) {
	u := onNode(t)
	u.up(u.file(fmt.Sprintf(protectedManifest, sandbox.RayImage)))
	equal(t, "the task's answer and the dashboard's", u.python("guarded", callsThroughTheService), "hello\n401 200")
	u.await("guarded", "a worker", func(s autoscaler.Status) bool { return s.Type("cpu").Running == 1 })
	u.downLeavesNothing("guarded")
}

func TestUpRefusesToLeaveAHeadOpenThatTheFileAsksToProtect(t *testing.T) {
	u := onNode(t)
	protected := fmt.Sprintf(protectedManifest, sandbox.RayImage)
	first := u.start("up", u.file(strings.Replace(protected, "authOptions: {}", "", 1)), "--no-autoscale")
	sandbox.Eventually(t, func() error {
		return unless(u.try("exec", "guarded", "--", "true").code == 0, "the head does not run yet")
	})
	first.abandon()

	refused := u.try("up", u.file(protected), "--no-autoscale")
	equal(t, "the exit code", refused.code, 2)
	contains(t, refused.stderr, "sets RAY_AUTH_MODE", "--restart-head")
	u.run("up", u.file(protected), "--restart-head", "--dry-run")
	u.downLeavesNothing("guarded")
}
