package kubernetes_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const fullSettings = `
namespace: from-the-file
services:
  - {metadata: {name: web, namespace: from-the-file}, spec: {ports: [{port: 80}], selector: {a: b, c: d}}}
  - {metadata: {name: api}, spec: {ports: [{port: 81}]}}
autoscaler_service_account: {metadata: {name: runner}}
autoscaler_role: {metadata: {name: runner}, rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
autoscaler_role_binding:
  metadata: {name: runner}
  subjects: [{kind: ServiceAccount, name: runner}]
  roleRef: {kind: Role, name: runner, apiGroup: rbac.authorization.k8s.io}
`

func specOf(settings string) provider.Spec {
	return provider.Spec{Settings: []byte(settings), Record: []byte("{}"), Templates: []provider.Template{
		headTemplate(`{spec: {serviceAccountName: runner, containers: [{image: busybox}]}}`),
	}}
}

// bootstrap calls Bootstrap, and lists the changes that it reports, except for unchanged objects.
func bootstrap(t *testing.T, p provider.Provider, spec provider.Spec) string {
	t.Helper()
	changes, err := p.Bootstrap(t.Context(), spec, provider.BootstrapOptions{})
	must(t, err)
	var lines []string
	for _, change := range changes {
		if change.Action != provider.Unchanged {
			lines = append(lines, fmt.Sprint(change.Kind, "/", change.Name, " ", change.Action))
		}
	}
	return strings.Join(lines, ", ")
}

func TestBootstrapMakesUpdatesAndPrunesItsOwnObjects(t *testing.T) {
	r := newRig(t)
	r.namespace = sandbox.NewName()
	p := r.open(provider.Config{})
	equal(t, "the first time", bootstrap(t, p, specOf(fullSettings)),
		"Namespace/"+r.namespace+" created, ConfigMap/podscale-train-record created, "+
			"ConfigMap/podscale-train-status created, Lease/podscale-train-lock created, "+
			"ServiceAccount/runner created, Role/runner created, RoleBinding/runner created, "+
			"Service/web created, Service/api created, Service/train-head created")
	// The new namespace may not have its default ServiceAccount yet.
	_, err := p.Create(t.Context(), request(1, running))
	must(t, err)
	owner := r.query("pods", "{..ownerReferences[0].name} {..ownerReferences[0].controller}")
	equal(t, "the pod's owner", owner, "podscale-train-record true")

	writes := r.proxy.Count(anyWrite + `|^DRYRUN`)
	equal(t, "the second time", bootstrap(t, p, specOf(fullSettings)), "")
	equal(t, "writes", r.proxy.Count(anyWrite+`|^DRYRUN`), writes)

	r.kubectl("patch", "role", "runner", "--type=json",
		"-p", `[{"op": "add", "path": "/rules/0/verbs/-", "value": "delete"}]`)
	equal(t, "after drift", bootstrap(t, p, specOf(fullSettings)), "Role/runner changed")

	edited := strings.NewReplacer(
		", c: d", "",
		"  - {metadata: {name: api}, spec: {ports: [{port: 81}]}}\n", "",
		"{kind: Role, name: runner", "{kind: ClusterRole, name: view",
	).Replace(fullSettings)
	equal(t, "after an edit", bootstrap(t, p, specOf(edited)),
		"RoleBinding/runner changed, Service/web changed, Service/api deleted")
	equal(t, "the selector", r.query("service/web", "{.spec.selector}"), `{"a":"b"}`)
}

func TestWhatWasThereBeforeIsUsedButNeverChangedOrDeleted(t *testing.T) {
	r := newRig(t)
	r.kubectl("create", "serviceaccount", "runner")
	r.kubectl("create", "service", "clusterip", "web", "--tcp=9")
	theirs := func() string { return r.kubectl("get", "serviceaccount/runner", "service/web", "-o", "yaml") }
	before := theirs()
	got := bootstrap(t, r, specOf(fullSettings))
	if !strings.Contains(got, "ServiceAccount/runner foreign") || !strings.Contains(got, "Service/web foreign") {
		t.Errorf("got %s", got)
	}
	_, err := r.Teardown(t.Context(), provider.TeardownOptions{})
	must(t, err)
	equal(t, "their objects", theirs(), before)
	equal(t, "ours", r.owned(), "[]")
}

func TestABadSpecIsRefusedBeforeAnyWrite(t *testing.T) {
	r := newRig(t)
	r.kubectl("create", "service", "clusterip", "taken-head", "--tcp=9")
	for name, c := range map[string]struct{ cluster, old, new, words string }{
		"another namespace": {
			old:   "{name: api}",
			new:   "{name: api, namespace: kube-system}",
			words: `names the namespace "kube-system"`,
		},
		"a subject elsewhere": {
			old:   "ServiceAccount, name: runner",
			new:   "ServiceAccount, name: runner, namespace: x",
			words: `names the namespace "x"`,
		},
		"what only a server sees": {old: "port: 81", new: "port: 99999", words: "99999"},
		"a name that is taken":    {cluster: "taken", words: "service/taken-head exists and is not this cluster's"},
	} {
		namespace := r.namespace
		if name == "what only a server sees" {
			namespace = sandbox.NewName()
		}
		p := r.open(provider.Config{Cluster: c.cluster, Namespace: namespace})
		spec := specOf(strings.Replace(fullSettings, c.old, c.new, 1))
		_, err := p.Bootstrap(t.Context(), spec, provider.BootstrapOptions{})
		fails(t, err, provider.ErrInvalid, c.words)
	}
	equal(t, "writes", fmt.Sprint(r.proxy.Requests(anyWrite)), "[]")
}

func TestTeardownGoesOnPastWhatIsGoneOrFailsAndReportsIt(t *testing.T) {
	r := newRig(t)
	bootstrap(t, r, specOf(fullSettings))
	r.create(2, running)
	r.kubectl("delete", "service", "web")
	liftRoles := r.proxy.Inject(`^DELETE .*/roles/`, sandbox.Always, sandbox.Answer(403, "no roles"))
	liftAccounts := r.proxy.Inject(`^DELETE .*/serviceaccounts/`, sandbox.Always, sandbox.Answer(400, "no accounts"))
	_, err := r.Teardown(t.Context(), provider.TeardownOptions{})
	fails(t, err, provider.ErrDenied, "no roles", "no accounts")
	equal(t, "what is left", r.owned(),
		"[configmap/podscale-train-record serviceaccount/runner role.rbac.authorization.k8s.io/runner]")
	liftRoles()
	liftAccounts()
	for range 2 {
		_, err = r.Teardown(t.Context(), provider.TeardownOptions{})
		must(t, err)
	}
	equal(t, "what is left then", r.owned(), "[]")
	r.kubectl("get", "namespace", r.namespace)
}

func TestRightsOnPodsAloneServeTheNodeCallsAndDoctorNamesTheRest(t *testing.T) {
	r := newRig(t)
	podsOnly := rbacv1.PolicyRule{
		APIGroups: []string{""},
		Resources: []string{"pods"},
		Verbs:     []string{"get", "watch", "list", "create", "delete", "patch"},
	}
	r.Provider = r.open(provider.Config{Kubeconfig: r.box.User(t, r.namespace, podsOnly)})
	// The pod is unschedulable, so the provider tries to watch events, which this user may not do.
	id := r.create(1, `{image: busybox, node_selector: {pool: none}}`)[0].ID
	r.awaitNode(id, func(n provider.Node) bool { return n.Fault != nil })
	must(t, r.SetTags(t.Context(), id, map[string]string{"a": "b"}))
	must(t, r.Terminate(t.Context(), id))

	spec := specOf(fullSettings)
	_, err := r.Bootstrap(t.Context(), spec, provider.BootstrapOptions{})
	fails(t, err, provider.ErrDenied, `cannot get resource "configmaps"`)
	diagnosis, err := r.Diagnose(t.Context(), spec)
	must(t, err)
	got := fmt.Sprint(diagnosis.Checks)
	if !strings.Contains(got, "{pods true") || !strings.Contains(got, "{pods/exec false missing: create") {
		t.Errorf("got %s", got)
	}

	var role rbacv1.Role
	must(t, yaml.Unmarshal([]byte(diagnosis.Remedy), &role))
	r.Provider = r.open(provider.Config{Kubeconfig: r.box.User(t, r.namespace, role.Rules...)})
	diagnosis, err = r.Diagnose(t.Context(), spec)
	if err != nil || diagnosis.Remedy != "" {
		t.Errorf("with the Role that it printed: %v, %v", diagnosis, err)
	}
	bootstrap(t, r, spec)
	r.create(1, running)
	_, err = r.Teardown(t.Context(), provider.TeardownOptions{})
	must(t, err)
	equal(t, "what is left", r.owned(), "[]")
}

func TestAStuckPodIsNamedAndHoldsUpNothingElse(t *testing.T) {
	r := newRig(t)
	bootstrap(t, r, specOf(fullSettings))
	id := r.create(1, `{metadata: {finalizers: [example.org/never]}, `+
		`spec: {schedulerName: nobody, containers: [{image: x}]}}`)[0].ID
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := r.Teardown(ctx, provider.TeardownOptions{})
		ended <- err
	}()
	sandbox.Eventually(t, func() error {
		left := r.owned()
		return sandbox.Unless(left == "[pod/"+id+" configmap/podscale-train-record]", "there are %s", left)
	})
	cancel()
	fails(t, <-ended, context.Canceled, "pod/"+id)
}

func TestOldMountsStayWhileTheRecordNamesThem(t *testing.T) {
	r := newRig(t)
	withFiles := func(digest string) provider.Spec {
		spec := specOf(fullSettings)
		spec.Files = []byte("x")
		spec.Record = []byte(digest)
		spec.Templates[0].Process.Files = provider.Files{Digest: digest, Size: 1}
		return spec
	}
	bootstrap(t, r, withFiles("old"))
	equal(t, "before the swap", bootstrap(t, r, withFiles("new")), "Secret/podscale-train-files-new-0 created")
	record, err := r.ReadRecord(t.Context())
	must(t, err)
	_, err = r.SwapRecord(t.Context(), provider.Record{Data: []byte("new"), Version: record.Version})
	must(t, err)
	equal(t, "after it", bootstrap(t, r, withFiles("new")), "Secret/podscale-train-files-old-0 deleted")
}
