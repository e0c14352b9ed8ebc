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
	return fmt.Sprintf("{groupName: %s, replicas: %d, minReplicas: 0, maxReplicas: 50, numOfHosts: %d, template: {spec: {containers: [{name: ray, image: ray}]}}}", name, replicas, hosts)
}

func rayClusterOf(groups ...string) string {
	return `{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: theirs}, spec: {
  headGroupSpec: {template: {spec: {containers: [{name: ray, image: ray}]}}}, workerGroupSpecs: [` + strings.Join(groups, ", ") + `]}}`
}

// operatedRig adopts a RayCluster that GitOps has applied, with the real operator behind a proxy of its own.
type operatedRig struct {
	*rig
	operator     *sandbox.Proxy
	stopOperator func()
}

func newOperatedRig(t *testing.T, pods int, groups ...string) *operatedRig {
	r := &operatedRig{rig: newRig(t)}
	r.operator = r.box.Proxy(t)
	r.stopOperator = r.box.KubeRay(t, r.namespace, r.operator.Kubeconfig)
	r.gitOps(groups...)
	r.Provider = r.open(provider.Config{Settings: []byte(backedByTheirs)})
	r.awaitReady(pods)
	return r
}

func (r *operatedRig) gitOps(groups ...string) {
	r.box.Kubectl(r.t, rayClusterOf(groups...), "apply", "--server-side", "--force-conflicts", "--field-manager=gitops", "-n", r.namespace, "-f", "-")
}

func (r *operatedRig) awaitReady(workers int) []provider.Node {
	r.t.Helper()
	var nodes []provider.Node
	sandbox.Eventually(r.t, func() error {
		nodes = r.list(provider.Filter{All: true, Tags: map[string]string{provider.TagRole: "worker"}})
		ready := len(r.list(provider.Filter{FieldSelector: "status.phase=Running"}))
		return sandbox.Unless(len(nodes) == workers && ready == workers+1, "there are %+v", nodes)
	})
	return nodes
}

func (r *operatedRig) groups() string {
	return r.kubectl("get", "raycluster/theirs", "-o", "jsonpath={range .spec.workerGroupSpecs[*]}{.groupName}={.replicas}{.scaleStrategy.workersToDelete} {end}")
}

func TestConformsWhenBackedByARayCluster(t *testing.T) {
	r := newRig(t)
	r.box.KubeRay(t, r.namespace, r.box.Kubeconfig)
	providertest.Suite{
		Open: kubernetes.Open, Config: provider.Config{Kubeconfig: r.box.Kubeconfig, Namespace: r.namespace, Settings: []byte("object: {kind: RayCluster}")},
		Template: request(1, running).Template, Head: &provider.Template{Type: "head", Role: provider.Head, Config: []byte(running)},
	}.Run(t)
}

func TestOneNamedWorkerGoesInOnePatchAndNoOtherPodIsTouched(t *testing.T) {
	r := newOperatedRig(t, 3, rayGroup("cpu", 3, 1))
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
	r := newOperatedRig(t, 1, rayGroup("cpu", 1, 1), rayGroup("other", 0, 1))
	r.proxy.Inject(patchObject, 1, func(w http.ResponseWriter, request *http.Request, upstream http.Handler) {
		r.gitOps(rayGroup("other", 1, 1), rayGroup("cpu", 2, 1))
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

func TestARevertIsReportedAndOnlyTheScaleFieldsWereEverOurs(t *testing.T) {
	r := newOperatedRig(t, 1, rayGroup("cpu", 1, 1))
	spec := func() string { return r.kubectl("get", "raycluster/theirs", "-o", "jsonpath={.spec}") }
	before := spec()
	_, err := r.Bootstrap(t.Context(), provider.Spec{Templates: []provider.Template{{Type: "head", Role: provider.Head, Config: []byte(running)}}}, provider.BootstrapOptions{})
	must(t, err)
	r.create(2, running)
	equal(t, "the spec", spec(), strings.Replace(before, `"replicas":1`, `"replicas":3`, 1))
	r.gitOps(rayGroup("cpu", 1, 1))
	sandbox.Eventually(t, func() error {
		notice := r.list(provider.Filter{Tags: map[string]string{provider.TagRole: "head"}})[0].Tags[provider.TagNotice]
		return sandbox.Unless(strings.Contains(notice, "group cpu in raycluster/theirs from 3 to 1; if a GitOps tool reverted them"), "the notice is %q", notice)
	})
	r.awaitReady(1)
	_, err = r.Teardown(t.Context(), provider.TeardownOptions{})
	must(t, err)
	equal(t, "the adopted spec after a teardown", spec(), before)
	equal(t, "its pods", r.pods(), 2)
}

func TestAMultiHostGroupScalesByWholeSlicesAndItsServicesGoWithThem(t *testing.T) {
	r := newOperatedRig(t, 2, rayGroup("cpu", 1, 2))
	create := request(4, `{pod: {image: busybox}, service: {spec: {ports: [{port: 80}]}}}`)
	create.Template.Hosts = 2
	nodes, err := r.Create(t.Context(), create)
	must(t, err)
	equal(t, "the groups", r.groups(), "cpu=3")
	equal(t, "the pods of a Service", r.kubectl("get", "pods", "-o", "name", "-l", "podscale.io/node="+nodes[0].ID), "pod/"+nodes[0].ID)
	must(t, r.Terminate(t.Context(), nodes[0].ID))
	slices := map[string]int{}
	for _, node := range r.awaitReady(4) {
		slices[node.Tags[provider.TagSlice]]++
	}
	if len(slices) != 2 || slices[nodes[0].Tags[provider.TagSlice]] > 0 || slices[nodes[3].Tags[provider.TagSlice]] != 2 {
		t.Errorf("the slices are %v", slices)
	}
	sandbox.Eventually(t, func() error {
		services := r.box.Owned(t, r.namespace)
		return sandbox.Unless(len(services) == 2, "there are %v", services)
	})
}

func TestReplicasThatTheOperatorDoesNotMakeArePendingAndSayWhy(t *testing.T) {
	r := newOperatedRig(t, 1, rayGroup("cpu", 1, 1))
	r.stopOperator()
	create := request(2, running)
	for range 2 {
		nodes, err := r.Create(t.Context(), create)
		if must(t, err); len(nodes) != 2 {
			t.Fatalf("got %+v", nodes)
		}
	}
	equal(t, "the groups", r.groups(), "cpu=3")
	unmade := r.list(provider.Filter{FieldSelector: "status.phase=Pending"})
	if len(unmade) != 2 || !strings.Contains(unmade[0].Fault.Message, "the operator does nothing") {
		t.Fatalf("got %+v", unmade)
	}
	for range 2 {
		must(t, r.Terminate(t.Context(), unmade[0].ID))
	}
	equal(t, "after one is withdrawn", r.groups(), "cpu=2[]")
}

func TestAnObjectThatCannotBackAClusterIsRefusedBeforeAnyWrite(t *testing.T) {
	r := newRig(t)
	r.box.KubeRayCRDs(t)
	r.box.Kubectl(t, strings.Replace(rayClusterOf(), "spec: {", "spec: {enableInTreeAutoscaling: true,", 1), "apply", "-n", r.namespace, "-f", "-")
	bootstrap := func(settings string) error {
		_, err := r.open(provider.Config{Settings: []byte(settings)}).Bootstrap(t.Context(), provider.Spec{}, provider.BootstrapOptions{})
		return err
	}
	fails(t, bootstrap(backedByTheirs), provider.ErrInvalid, "set spec.enableInTreeAutoscaling to false")
	fails(t, bootstrap("object: {kind: DaskCluster}"), provider.ErrInvalid, "no field for removing a chosen worker", "as plain pods")
	r.proxy.Inject(`^GET /apis/ray.io/v1$`, 1, sandbox.Answer(404, "no such group"))
	fails(t, bootstrap(backedByTheirs), provider.ErrNotFound, "the CRD for RayCluster is missing")
	equal(t, "writes", r.proxy.Count(anyWrite), 0)
}
