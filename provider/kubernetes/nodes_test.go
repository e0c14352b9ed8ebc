package kubernetes_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
	"github.com/podscale/podscale/provider/providertest"
	"github.com/podscale/podscale/test/sandbox"
)

func TestConformsAndLeavesNoGoroutine(t *testing.T) {
	box := sandbox.ControlPlane(t)
	config := provider.Config{Kubeconfig: box.Kubeconfig, Namespace: box.Namespace(t)}
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	providertest.Suite{Open: kubernetes.Open, Config: config, Template: request(1, running).Template}.Run(t)
}

func TestSelectorsGiveTheServersOwnAnswers(t *testing.T) {
	r := newRig(t)
	first := r.create(2, `{metadata: {labels: {team: red, size: 3}}, `+
		`spec: {hostNetwork: true, containers: [{image: busybox}]}}`)[0]
	r.create(2, unattended)
	r.box.SetStatus(t, r.namespace, r.create(1, unattended)[0].ID, `{"phase": "Failed"}`)
	ip := r.awaitNode(first.ID, func(n provider.Node) bool { return n.Ready }).InternalIP
	var filters []provider.Filter
	for _, selector := range []string{
		"team=red", "team!=red", "team", "!team",
		"team notin (red),podscale.io/role=worker", "size>2", "size<3", "a=b=c", "team in",
	} {
		filters = append(filters, provider.Filter{LabelSelector: selector, All: true})
	}
	for _, selector := range []string{
		"metadata.name==" + first.ID, "metadata.namespace!=x",
		"spec.nodeName=", "spec.nodeName=simulated", "spec.host=simulated", "spec.restartPolicy=Never",
		"spec.schedulerName=nobody,status.phase!=Failed", "spec.serviceAccountName=default",
		"spec.hostNetwork=true", "spec.hostNetwork=false",
		"status.phase=Failed", "status.podIP=" + ip, "status.podIPs=" + ip, "status.nominatedNodeName=",
		"spec.priority=0", "status.phase", "metadata.uid=1",
	} {
		filters = append(filters, provider.Filter{FieldSelector: selector, All: true})
	}
	for _, filter := range filters {
		sandbox.Eventually(t, func() error {
			options := metav1.ListOptions{LabelSelector: filter.LabelSelector, FieldSelector: filter.FieldSelector}
			pods, serverErr := r.box.Client.CoreV1().Pods(r.namespace).List(t.Context(), options)
			nodes, err := r.List(t.Context(), filter)
			if serverErr != nil {
				fails(t, err, provider.ErrInvalid)
				return nil
			}
			must(t, err)
			same := slices.EqualFunc(nodes, pods.Items, func(n provider.Node, p corev1.Pod) bool {
				return n.ID == p.Name
			})
			return sandbox.Unless(same, "%+v gives %d nodes and %d pods", filter, len(nodes), len(pods.Items))
		})
	}
}

func TestReadingUnchangedNodesSendsNoRequest(t *testing.T) {
	r := newRig(t)
	r.create(1000, unattended)
	for range 60 {
		nodes := r.list(provider.Filter{})
		equal(t, "nodes", len(nodes), 1000)
		for _, node := range nodes {
			_, err := r.Get(t.Context(), node.ID)
			must(t, err)
		}
	}
	equal(t, "creates", r.proxy.Count(postPod), 1000)
	equal(t, "lists", r.proxy.Count(listPods), 1)
	equal(t, "watches", r.proxy.Count(`^WATCH `), 1)
	equal(t, "gets", r.proxy.Count(`^GET .*/pods/`), 0)
	nodes, err := r.open(provider.Config{}).List(t.Context(), provider.Filter{})
	must(t, err)
	equal(t, "nodes that a second process lists", len(nodes), 1000)
	equal(t, "lists with that one's two pages", r.proxy.Count(listPods), 3)
}

func TestStatesAndFaultsAreJudgedByTheMainContainer(t *testing.T) {
	r := newRig(t)
	const withSidecar = `{spec: {schedulerName: nobody, ` +
		`containers: [{name: proxy, image: mesh}, {name: ray-worker, image: ray}]}}`
	const sidecarRuns = `{"name": "proxy", "ready": true, "state": {"running": {}}}`
	for name, c := range map[string]struct {
		main, rest string
		state      provider.State
		fault      provider.FaultKind
		words      string
		code       int
	}{
		"finished": {main: `{"terminated": {"exitCode": 0}}`, state: provider.Exited},
		"crashed": {
			main:  `{"terminated": {"exitCode": 3, "message": "a\nValueError"}}`,
			state: provider.Exited, fault: provider.Crash, words: "code 3: ValueError", code: 3,
		},
		"OOM": {
			main:  `{"terminated": {"exitCode": 137, "reason": "OOMKilled"}}`,
			state: provider.Exited, fault: provider.OutOfMemory, words: "OOMKilled", code: 137,
		},
		"image": {
			main:  `{"waiting": {"reason": "ErrImagePull", "message": "not found"}}`,
			state: provider.Pending, fault: provider.ImagePull, words: `image "ray": ErrImagePull: not found`,
		},
		"secret": {
			main:  `{"waiting": {"reason": "CreateContainerConfigError", "message": "no secret"}}`,
			state: provider.Pending, fault: provider.Crash, words: "no secret",
		},
		"evicted": {
			main:  `{"terminated": {"exitCode": 137}}`,
			rest:  `, "reason": "Evicted", "message": "low on disk"`,
			state: provider.Exited, fault: provider.Evicted, words: "low on disk", code: 137,
		},
		"preempted": {
			main: `{"running": {}}`,
			rest: `, "conditions": [{"type": "DisruptionTarget", "status": "True",
				"lastTransitionTime": "2100-01-01T00:00:00Z",
				"reason": "PreemptionByScheduler", "message": "a higher priority"}]`,
			state: provider.Running, fault: provider.Preempted, words: "a higher priority",
		},
	} {
		id := r.create(1, withSidecar)[0].ID
		main := `{"name": "ray-worker", "image": "ray", "state": ` + c.main + `}`
		status := `{"phase": "Running", "containerStatuses": [` + sidecarRuns + `, ` + main + `]` + c.rest + `}`
		r.box.SetStatus(t, r.namespace, id, status)
		node := r.awaitNode(id, func(n provider.Node) bool { return n.Fault != nil || n.ExitCode != nil })
		equal(t, name+": state", node.State, c.state)
		asExpected := node.Fault == nil
		if c.fault != "" {
			asExpected = node.Fault != nil && node.Fault.Kind == c.fault &&
				strings.Contains(node.Fault.Message, c.words)
		}
		if !asExpected {
			t.Errorf("%s: the fault is %+v", name, node.Fault)
		}
		if c.state == provider.Exited {
			equal(t, name+": exit code", *node.ExitCode, c.code)
			equal(t, name+": listed as alive", len(r.list(provider.Filter{FieldSelector: "metadata.name=" + id})), 0)
		}
	}
}

func TestAnUnschedulableNodeHasTheSchedulersMessageAndLearnsOfItsMachine(t *testing.T) {
	r := newRig(t)
	id := r.create(1, `{image: busybox, node_selector: {pool: none}}`)[0].ID
	node := r.awaitNode(id, func(n provider.Node) bool { return n.Fault != nil })
	if node.Fault.Kind != provider.Unschedulable || !strings.Contains(node.Fault.Message, "didn't match") ||
		node.MachineComing {
		t.Errorf("got %+v, %+v", node, node.Fault)
	}
	r.box.PromiseMachine(t, r.namespace, id)
	r.awaitNode(id, func(n provider.Node) bool { return n.MachineComing })
}

func TestWatchReportsAnEvictionUpToTheDeletion(t *testing.T) {
	r := newRig(t)
	id := r.create(1, running)[0].ID
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	r.awaitNode(id, func(n provider.Node) bool { return n.Ready })
	var states []provider.State
	var last provider.Node
	_ = r.Watch(ctx, func(event provider.Event) {
		switch {
		case event.Synced:
			eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: id}}
			must(t, r.box.Client.CoreV1().Pods(r.namespace).EvictV1(ctx, eviction))
		case event.Deleted:
			last = event.Node
			stop()
		default:
			states = append(states, event.Node.State)
		}
	})
	states = slices.Compact(states)
	want := []provider.State{provider.Running, provider.Terminating}
	if !slices.Equal(states, want) || last.Fault == nil || last.Fault.Kind != provider.Evicted {
		t.Errorf("saw %v, and last %+v", states, last)
	}
}

func TestAPodOutsideTheClusterIsOutOfReachEvenByItsName(t *testing.T) {
	r := newRig(t)
	r.kubectl("run", "stranger", "--image=busybox", "--labels=podscale.io/role=worker,ray-cluster-name=train")
	r.create(1, running)
	before := r.proxy.Count(anyWrite)
	_, err := r.Get(t.Context(), "stranger")
	fails(t, err, provider.ErrNotFound)
	fails(t, r.SetTags(t.Context(), "stranger", map[string]string{"a": "b"}), provider.ErrNotFound)
	exec := provider.ExecRequest{Target: provider.Target{Node: "stranger"}, Command: []string{"true"}}
	_, err = r.Exec(t.Context(), exec)
	fails(t, err, provider.ErrNotFound)
	must(t, r.Terminate(t.Context(), "stranger"))
	equal(t, "writes", r.proxy.Count(anyWrite), before)
	equal(t, "nodes", len(r.list(provider.Filter{All: true})), 1)
	_, err = r.Teardown(t.Context(), provider.TeardownOptions{})
	must(t, err)
	equal(t, "pods", r.kubectl("get", "pods", "-o", "name"), "pod/stranger")
}

func TestOddClusterNamesGetValidObjectNamesAndStayApart(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("n", 56)
	for _, name := range []string{long, long + "2", "My.Cluster", "my-cluster", "9 lives/ü", strings.Repeat("x", 253)} {
		p := r.open(provider.Config{Cluster: name})
		create := request(1, `{pod: {image: busybox}, service: {spec: {ports: [{port: 80}]}}}`)
		create.Template.Type = "GPU_big type"
		spec := provider.Spec{Templates: []provider.Template{headTemplate(running), create.Template}}
		_, err := p.Bootstrap(t.Context(), spec, provider.BootstrapOptions{})
		must(t, err)
		_, err = p.Create(t.Context(), create)
		must(t, err)
		nodes, err := p.List(t.Context(), provider.Filter{Tags: map[string]string{provider.TagCluster: name}})
		must(t, err)
		if len(nodes) != 1 || nodes[0].Type() != "GPU_big type" {
			t.Errorf("cluster %q has %+v", name, nodes)
		}
	}
	clusters, err := r.Clusters(t.Context())
	must(t, err)
	equal(t, "clusters", len(clusters), 6)
}

func TestATemplatesSchedulingAndMeshSettingsAreKept(t *testing.T) {
	r := newRig(t)
	node := r.create(1, `
metadata: {labels: {kueue.x-k8s.io/queue-name: ml, sidecar.istio.io/inject: true}}
spec:
  schedulerName: volcano
  schedulingGates: [{name: kueue.x-k8s.io/admission}]
  containers: [{name: work, image: busybox}]`)[0]
	pod := r.box.LivePods(t, r.namespace, "kueue.x-k8s.io/queue-name=ml,sidecar.istio.io/inject=true")[0]
	if pod.Spec.SchedulerName != "volcano" || len(pod.Spec.SchedulingGates) != 1 ||
		node.State != provider.Pending || node.Fault.Kind != provider.Gated {
		t.Errorf("got %+v from %+v", node, pod.Spec)
	}
}
