package kubernetes_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes"
	"github.com/podscale/podscale/provider/providertest"
	"github.com/podscale/podscale/test/sandbox"
)

const (
	backedByTheirs = "object: {kind: RayCluster, name: theirs}"
	patchObject    = `^PATCH .*/rayclusters/`
)

func rayGroup(name string, replicas, hosts int) string {
	return fmt.Sprintf("{groupName: %s, replicas: %d, minReplicas: 0, maxReplicas: 50, numOfHosts: %d, "+
		"template: {spec: {containers: [{name: ray, image: ray}]}}}", name, replicas, hosts)
}

func rayClusterOf(groups ...string) string {
	return `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: theirs}, spec: {
  headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}},
  workerGroupSpecs: [` + strings.Join(groups, ", ") + `]}}`
}

// kubeRayRig is a rig whose provider adopts a RayCluster that a GitOps tool has applied.
// The real KubeRay operator runs behind a proxy of its own.
type kubeRayRig struct {
	*rig
	operator     *sandbox.Proxy
	stopOperator func()
}

func newKubeRayRig(t *testing.T, workers int, groups ...string) *kubeRayRig {
	r := &kubeRayRig{rig: newRig(t)}
	r.operator = r.box.Proxy(t)
	r.stopOperator = r.box.KubeRay(t, r.namespace, r.operator.Kubeconfig)
	r.applyAsGitOps(groups...)
	r.Provider = r.open(provider.Config{Settings: []byte(backedByTheirs)})
	r.awaitReady(workers)
	return r
}

func (r *kubeRayRig) applyAsGitOps(groups ...string) {
	r.box.Kubectl(r.t, rayClusterOf(groups...),
		"apply", "--server-side", "--force-conflicts", "--field-manager=gitops", "-n", r.namespace, "-f", "-")
}

func (r *kubeRayRig) awaitReady(workers int) []provider.Node {
	r.t.Helper()
	var nodes []provider.Node
	sandbox.Eventually(r.t, func() error {
		nodes = r.list(provider.Filter{All: true, Tags: map[string]string{provider.TagRole: "worker"}})
		ready := len(r.list(provider.Filter{FieldSelector: "status.phase=Running"}))
		return sandbox.Unless(len(nodes) == workers && ready == workers+1, "there are %+v", nodes)
	})
	return nodes
}

func (r *kubeRayRig) groups() string {
	return r.query("raycluster/theirs",
		"{range .spec.workerGroupSpecs[*]}{.groupName}={.replicas}{.scaleStrategy.workersToDelete} {end}")
}

func TestConformsWhenBackedByARayCluster(t *testing.T) {
	r := newRig(t)
	r.box.KubeRay(t, r.namespace, r.box.Kubeconfig)
	providertest.Suite{
		Open: kubernetes.Open,
		Config: provider.Config{
			Kubeconfig: r.box.Kubeconfig,
			Namespace:  r.namespace,
			Settings:   []byte("object: {kind: RayCluster}"),
		},
		Template: request(1, running).Template,
		Head:     new(headTemplate(running)),
	}.Run(t)
}

func TestOneNamedWorkerIsRemovedInOnePatchAndNoOtherPodIsTouched(t *testing.T) {
	r := newKubeRayRig(t, 3, rayGroup("cpu", 3, 1))
	r.kubectl("run", "stranger", "--image=busybox")
	victim := r.list(provider.Filter{Tags: map[string]string{provider.TagNodeType: "cpu"}})[1].ID
	for range 2 {
		must(t, r.Terminate(t.Context(), victim, "stranger"))
	}
	equal(t, "the groups", r.groups(), `cpu=2["`+victim+`"]`)
	equal(t, "our writes", fmt.Sprint(len(r.proxy.Requests(anyWrite)), r.proxy.Count(patchObject)), "1 1")
	r.awaitReady(2)
	for _, request := range r.operator.Requests(`^DELETE .*/pods/`) {
		equal(t, "a pod that the operator deleted", request[strings.LastIndex(request, "/")+1:], victim)
	}
}

func TestAReorderingOrScaleAtTheSameMomentLosesNoUpdate(t *testing.T) {
	r := newKubeRayRig(t, 1, rayGroup("cpu", 1, 1), rayGroup("other", 0, 1))
	r.proxy.Inject(patchObject, 1, func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		r.applyAsGitOps(rayGroup("other", 1, 1), rayGroup("cpu", 2, 1))
		upstream.ServeHTTP(w, request)
	})
	r.proxy.Inject(patchObject, 1, sandbox.DropResponse)
	r.create(1, running)
	equal(t, "the groups", r.groups(), "other=1 cpu=3")

	var calls sync.WaitGroup
	made, errs := make([][]provider.Node, 20), make([]error, 20)
	for i := range errs {
		p := r.open(provider.Config{Settings: []byte(backedByTheirs)}) // as if in twenty processes
		calls.Go(func() { made[i], errs[i] = p.Create(t.Context(), request(1, running)) })
	}
	calls.Wait()
	must(t, errors.Join(errs...))
	equal(t, "after twenty creates", r.groups(), "other=1 cpu=23")
	r.awaitReady(24)
	distinct := map[string]bool{}
	for _, nodes := range made {
		distinct[nodes[0].ID] = true
	}
	equal(t, "distinct nodes", len(distinct), 20)
}

func TestARevertIsReportedAndOnlyTheScaleFieldsAreWritten(t *testing.T) {
	r := newKubeRayRig(t, 1, rayGroup("cpu", 1, 1))
	spec := func() string { return r.query("raycluster/theirs", "{.spec}") }
	before := spec()
	headOnly := provider.Spec{Templates: []provider.Template{headTemplate(running)}}
	_, err := r.Bootstrap(t.Context(), headOnly, provider.BootstrapOptions{})
	must(t, err)
	r.create(2, running)
	equal(t, "the spec", spec(), strings.Replace(before, `"replicas":1`, `"replicas":3`, 1))
	r.applyAsGitOps(rayGroup("cpu", 1, 1))
	sandbox.Eventually(t, func() error {
		const want = "group cpu in raycluster/theirs from 3 to 1; if a GitOps tool reverted them"
		head := r.list(provider.Filter{Tags: map[string]string{provider.TagRole: "head"}})[0]
		notice := head.Tags[provider.TagNotice]
		return sandbox.Unless(strings.Contains(notice, want), "the notice is %q", notice)
	})
	r.awaitReady(1)
	_, err = r.Teardown(t.Context(), provider.TeardownOptions{})
	must(t, err)
	equal(t, "the adopted spec after a teardown", spec(), before)
	equal(t, "its pods", r.pods(), 2)
}

func TestAMultiHostGroupScalesByWholeSlicesAndItsServicesGoWithThem(t *testing.T) {
	r := newKubeRayRig(t, 2, rayGroup("cpu", 1, 2))
	create := request(4, `{pod: {image: busybox}, service: {spec: {ports: [{port: 80}]}}}`)
	create.Template.Hosts = 2
	nodes, err := r.Create(t.Context(), create)
	must(t, err)
	equal(t, "the groups", r.groups(), "cpu=3")
	selected := r.kubectl("get", "pods", "-o", "name", "-l", "podscale.io/node="+nodes[0].ID)
	equal(t, "the pods of a Service", selected, "pod/"+nodes[0].ID)
	must(t, r.Terminate(t.Context(), nodes[0].ID))
	slices := map[string]int{}
	for _, node := range r.awaitReady(4) {
		slices[node.Tags[provider.TagSlice]]++
	}
	removed, kept := nodes[0].Tags[provider.TagSlice], nodes[3].Tags[provider.TagSlice]
	if len(slices) != 2 || slices[removed] > 0 || slices[kept] != 2 {
		t.Errorf("the slices are %v", slices)
	}
	sandbox.Eventually(t, func() error {
		services := r.box.Owned(t, r.namespace)
		return sandbox.Unless(len(services) == 2, "there are %v", services)
	})
}

func TestReplicasThatTheOperatorDoesNotMakeArePendingAndSayWhy(t *testing.T) {
	r := newKubeRayRig(t, 1, rayGroup("cpu", 1, 1))
	r.stopOperator()
	create := request(2, running)
	for range 2 {
		nodes, err := r.Create(t.Context(), create)
		must(t, err)
		if len(nodes) != 2 {
			t.Fatalf("got %+v", nodes)
		}
	}
	equal(t, "the groups", r.groups(), "cpu=3")
	pending := r.list(provider.Filter{FieldSelector: "status.phase=Pending"})
	if len(pending) != 2 || !strings.Contains(pending[0].Fault.Message, "the operator does nothing") {
		t.Fatalf("got %+v", pending)
	}
	for range 2 {
		must(t, r.Terminate(t.Context(), pending[0].ID))
	}
	equal(t, "after one is withdrawn", r.groups(), "cpu=2[]")
}

func TestAnObjectThatCannotBackAClusterIsRefusedBeforeAnyWrite(t *testing.T) {
	r := newRig(t)
	r.box.KubeRayCRDs(t)
	autoscaled := strings.Replace(rayClusterOf(), "spec: {", "spec: {enableInTreeAutoscaling: true,", 1)
	r.box.Kubectl(t, autoscaled, "apply", "-n", r.namespace, "-f", "-")
	bootstrap := func(settings string) error {
		p := r.open(provider.Config{Settings: []byte(settings)})
		_, err := p.Bootstrap(t.Context(), provider.Spec{}, provider.BootstrapOptions{})
		return err
	}
	fails(t, bootstrap(backedByTheirs), provider.ErrInvalid, "set spec.enableInTreeAutoscaling to false")
	fails(t, bootstrap("object: {kind: DaskCluster}"), provider.ErrInvalid,
		"no field for removing a chosen worker", "as plain pods")
	r.proxy.Inject(`^GET /apis/ray.io/v1$`, 1, sandbox.Answer(404, "no such group"))
	fails(t, bootstrap(backedByTheirs), provider.ErrNotFound, "the CRD for RayCluster is missing")
	equal(t, "writes", r.proxy.Count(anyWrite), 0)
}
