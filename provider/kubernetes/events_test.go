package kubernetes_test

import (
	"cmp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const noSecret = `MountVolume.SetUp failed for volume "creds" : secret "nope" not found`

func (r *rig) awaitFault(id string, kind provider.FaultKind, words string) provider.Node {
	r.t.Helper()
	return r.awaitNode(id, func(n provider.Node) bool {
		return n.Fault != nil && n.Fault.Kind == kind && strings.Contains(n.Fault.Message, words)
	})
}

func TestAPodThatCannotBeCreatedIsExplainedAsFarAsTheRightsAllow(t *testing.T) {
	r := newRig(t)
	id := r.create(1, unattended)[0].ID
	r.box.Place(t, r.namespace, id)
	r.box.PodEvent(t, r.namespace, id, "FailedMount", noSecret)
	r.box.PodEvent(t, r.namespace, id, "FailedMount", "of an earlier pod", func(e *corev1.Event) {
		e.InvolvedObject.UID = "earlier"
	})
	node := r.awaitFault(id, provider.Creating, "FailedMount: "+noSecret)
	equal(t, "it is retried", node.Fault.Retrying && node.State == provider.Pending, true)

	withEventVerbs := func(verbs ...string) provider.Provider {
		kubeconfig := r.box.User(t, r.namespace,
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list", "watch"}},
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"events"}, Verbs: verbs})
		return r.open(provider.Config{Kubeconfig: kubeconfig})
	}
	isExplained := func(p provider.Provider) bool {
		nodes, err := p.List(t.Context(), provider.Filter{})
		must(t, err)
		return nodes[0].Fault != nil
	}
	equal(t, "the first read of a new process", isExplained(r.open(provider.Config{})), true)
	equal(t, "with no right to read Events", isExplained(withEventVerbs("create")), false)
	autoscaler := withEventVerbs("create", "watch")
	sandbox.Eventually(t, func() error { return sandbox.Unless(isExplained(autoscaler), "a watch is not enough") })

	r.proxy.CutWatches()
	r.box.PodEvent(t, r.namespace, id, "FailedCreatePodSandBox", "no address is left")
	r.awaitFault(id, provider.Creating, "no address is left")
	r.box.PodEvent(t, r.namespace, id, "Pulling", "")
	r.awaitNode(id, func(n provider.Node) bool { return n.Fault == nil })
}

func TestAFailedScaleUpEndsThePromiseOfAMachine(t *testing.T) {
	r := newRig(t)
	id := r.create(1, `{image: busybox, node_selector: {pool: none}}`)[0].ID
	for reason, source := range map[string]string{
		"NotTriggerScaleUp": "cluster-autoscaler",
		"FailedScaleUp":     "cluster-autoscaler",
		"FailedScheduling":  "karpenter",
	} {
		r.box.PromiseMachine(t, r.namespace, id)
		r.awaitNode(id, func(n provider.Node) bool { return n.MachineComing })
		r.box.PodEvent(t, r.namespace, id, reason, "sold out", func(e *corev1.Event) { e.Source.Component = source })
		node := r.awaitFault(id, provider.Unschedulable, reason+": sold out; 0/1 nodes")
		equal(t, "a machine is coming after "+reason, node.MachineComing, false)
	}
}

func TestAClaimThatGetsNoVolumeIsNamedForANodeAndACompanion(t *testing.T) {
	r := newRig(t)
	class := sandbox.NewName()
	r.box.Kubectl(t, `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: `+class+`},
  provisioner: example.org/absent}`, "apply", "-f", "-")
	r.box.Kubectl(t, `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {storageClassName: `+class+`, accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}`,
		"apply", "-n", r.namespace, "-f", "-")
	r.box.ClaimEvent(t, r.namespace, "data", "ProvisioningFailed", "only ReadWriteOnce is supported")
	const cause = "claim data: ProvisioningFailed: only ReadWriteOnce is supported"
	const pod = `{containers: [{name: main, image: busybox}], ` +
		`volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]}`
	r.awaitFault(r.create(1, "{spec: "+pod+"}")[0].ID, provider.Unschedulable, cause)

	settings := []byte(`manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {
  selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}}, spec: ` + pod + `}}}]`)
	_, err := r.Bootstrap(t.Context(), provider.Spec{Settings: settings}, provider.BootstrapOptions{})
	must(t, err)
	sandbox.Eventually(t, func() error {
		states, err := r.Companions(t.Context(), settings)
		named := len(states) == 1 && states[0].Condition == provider.CompanionStarting &&
			strings.Contains(states[0].Message, cause)
		return cmp.Or(err, sandbox.Unless(named, "got %+v", states))
	})
}

func TestTheEventsOfARayClustersPodsAreReadToo(t *testing.T) {
	stuck := strings.Replace(rayGroup("cpu", 1, 1), "{containers:", "{schedulerName: nobody, containers:", 1)
	r := &kubeRayRig{rig: newRig(t)}
	r.box.KubeRay(t, r.namespace, r.box.Kubeconfig)
	r.applyAsGitOps(stuck)
	r.Provider = r.open(provider.Config{Settings: []byte(backedByTheirs)})
	var pods []corev1.Pod
	sandbox.Eventually(t, func() error {
		pods = r.box.LivePods(t, r.namespace, "ray.io/node-type=worker")
		return sandbox.Unless(len(pods) == 1, "there are %d workers", len(pods))
	})
	r.box.Place(t, r.namespace, pods[0].Name)
	r.box.PodEvent(t, r.namespace, pods[0].Name, "FailedAttachVolume", "the disk is in use")
	r.awaitFault(pods[0].Name, provider.Creating, "FailedAttachVolume: the disk is in use")
}

func TestAskingAgainAndAgainAboutACompanionSeldomListsEvents(t *testing.T) {
	r := newRig(t)
	settings := []byte(`manifests: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: db}, spec: {
  selector: {matchLabels: {app: db}}, template: {metadata: {labels: {app: db}},
  spec: {nodeSelector: {pool: none}, containers: [{name: main, image: busybox}]}}}}]`)
	_, err := r.Bootstrap(t.Context(), provider.Spec{Settings: settings}, provider.BootstrapOptions{})
	must(t, err)
	lists := func() int {
		_, err := r.Companions(t.Context(), settings)
		must(t, err)
		return r.proxy.Count(`^GET .*/events$`)
	}
	sandbox.Eventually(t, func() error { return sandbox.Unless(lists() > 0, "no Events have been listed") })
	sandbox.Eventually(t, func() error {
		first, second := lists(), lists()
		return sandbox.Unless(first == second, "each call lists the Events")
	})
}
