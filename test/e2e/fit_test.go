package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/test/sandbox"
)

const plainTypes = `
cluster_name: fit
framework: none
head_node_type: head
available_node_types:
  head: {node_config: {image: "busybox:1.36"}}
`

func grant(group, resource string, verbs ...string) []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}}
}

func (u *user) withRights(rules ...rbacv1.PolicyRule) *user {
	other := *u
	other.kubeconfig = u.box.User(u.t, u.namespace, rules...)
	return &other
}

func (u *user) printedRole(args ...string) []rbacv1.PolicyRule {
	var role rbacv1.Role
	diagnosis := decode[provider.Diagnosis](u.t, u.try(append(args, "-o", "json")...).stdout)
	must(u.t, yaml.Unmarshal([]byte(diagnosis.Remedy), &role))
	return role.Rules
}

func TestDoctorPassesExactlyWhenADetachedDryRunDoes(t *testing.T) {
	admin := onControlPlane(t)
	onRoles := func(verbs ...string) []rbacv1.PolicyRule { return grant(rbacv1.GroupName, "roles", verbs...) }
	binding := func(role string) string {
		return admin.file(plainTypes + `provider:
  autoscaler_role_binding:
    metadata: {name: outside}
    subjects: [{kind: ServiceAccount, name: default}]
    roleRef: {kind: Role, name: ` + role + `}`)
	}
	admin.kubectl("create", "role", "reader", "--verb=get", "--resource=endpoints")
	plain, outside, absent := admin.file(plainTypes), binding("reader"), binding("absent")
	granting := admin.file(plainTypes + `provider:
  companions: {api: {image: x, rules: [{resources: [endpoints], resourceNames: [a, b], verbs: [get]}]}}`)

	nobody := admin.withRights(grant("", "pods", "get")...)
	attached, detached := nobody.printedRole("doctor", plain), nobody.printedRole("doctor", "-d", plain)
	contains(t, fmt.Sprint(attached), "{[get] [] [pods/exec]", "{[get] [] [pods/portforward]")
	without := func(verb, resource string) []rbacv1.PolicyRule {
		return slices.DeleteFunc(slices.Clone(detached), func(rule rbacv1.PolicyRule) bool {
			return rule.Resources[0] == resource && slices.Contains(rule.Verbs, verb)
		})
	}
	noEvents := without("create", "events")
	onlyOne := grant("", "endpoints", "get")
	onlyOne[0].ResourceNames = []string{"a"}
	for _, c := range []struct {
		name, file string
		rights     []rbacv1.PolicyRule
		passes     bool
	}{
		{"the Role for a plain up", plain, attached, false},
		{"the printed Role", plain, detached, true},
		{"the Role printed for no file", plain, nobody.printedRole("doctor", "-d"), true},
		{"no WebSocket", plain, without("get", "pods/exec"), true},
		{"no Secret for the evidence", plain, without("create", "secrets"), true},
		{"less than the autoscaler gets", plain, noEvents, false},
		{"that and escalate", plain, slices.Concat(noEvents, onRoles("escalate")), false},
		{"that and bind", plain, slices.Concat(noEvents, onRoles("bind")), false},
		{"that and both", plain, slices.Concat(noEvents, onRoles("escalate", "bind")), true},
		{"all rights and escalate", plain, slices.Concat(detached, onRoles("escalate")), true},
		{"a part of a companion's rights", granting, slices.Concat(detached, onlyOne), false},
		{"escalate and bind for them", granting, slices.Concat(detached, onRoles("escalate", "bind")), true},
		{"none of an outside role's rights", outside, detached, false},
		{"all of them", outside, slices.Concat(detached, grant("", "endpoints", "get")), true},
		{"the Role printed for it", outside, nobody.printedRole("doctor", "-d", outside), true},
		{"a role that does not exist", absent, detached, false},
	} {
		u := admin.withRights(c.rights...)
		doctor := u.try("doctor", "-d", c.file)
		up := u.try("up", "-d", "--dry-run", "--autoscaler-image", autoscalerImage, c.file)
		if (doctor.code == 0) != c.passes || (up.code == 0) != c.passes {
			t.Errorf("with %s, passing should be %v\ndoctor: %v\nup: %v", c.name, c.passes, doctor, up)
		}
	}
}

func TestUpWarnsOfPodsThatALimitRangeResizes(t *testing.T) {
	u := onControlPlane(t)
	u.box.Kubectl(t, `{apiVersion: v1, kind: LimitRange, metadata: {name: sizes},
		spec: {limits: [{type: Container, default: {cpu: 4, memory: 8Gi}}]}}`, "-n", u.namespace, "create", "-f", "-")
	file := u.file(plainTypes + `  sized: {max_workers: 1, node_config: {image: x, cpu: 1, memory: 1Gi}}`)
	const warning = "node type head {CPU: 4, memory: 8Gi}, where its node_config has no size"
	sandbox.Eventually(t, func() error {
		r := u.try("up", "--dry-run", file)
		return unless(strings.Contains(r.stderr, warning), "got %v", r)
	})
	r := u.try("up", "--no-autoscale", file)
	equal(t, "the exit code", r.code, 0)
	contains(t, r.stderr, warning)
	equal(t, "warnings", strings.Count(r.stderr, "LimitRange"), 1)
}

func offline(t *testing.T) *user {
	t.Parallel()
	return &user{t: t, namespace: "ml", bin: sandbox.Build(t, "./cmd/...")}
}

func TestNodesStartWithTheSizeOfTheirPodAndClaimsAskForResources(t *testing.T) {
	u := offline(t)
	file := func(framework, keys string) string {
		return u.file(strings.Replace(plainTypes, "none", framework, 1) + `  big:
    max_workers: 1
    ` + keys + `
    node_config:
      spec:
        resources: {limits: {cpu: 16, memory: 1G}}
        resourceClaims: [{name: gpus, resourceClaimTemplateName: two}]
        containers: [{image: x, resources: {claims: [{name: gpus}]}}]`)
	}
	contains(t, u.run("render", file("ray", "")), `{"CPU":16,"GPU":0,"memory":1000000000}`)
	contains(t, u.run("render", file("dask", "")), "--nthreads=16", "--memory-limit=1000000000")
	contains(t, u.try("validate", file("ray", "")).stderr, "available_node_types.big", "resourceClaims (gpus)")
	equal(t, "warnings with resources", u.try("validate", file("ray", "resources: {GPU: 2}")).stderr, "")
}

// manualsBlock returns the YAML block of the page about the cluster file that has some words in it.
func manualsBlock(t *testing.T, words string) string {
	page := read(t, filepath.Join(sandbox.Root(), "docs", "cluster-file.md"))
	for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1) {
		if strings.Contains(block[1], words) {
			return block[1]
		}
	}
	t.Fatalf("the manual has no block with %q", words)
	return ""
}

func TestTheManualsPatchKeepsEveryPodOutOfIstiosMesh(t *testing.T) {
	u := offline(t)
	const label = `sidecar.istio.io/inject: "false"`
	file := u.file(manualsBlock(t, label) + plainTypes + "  worker: {max_workers: 1, node_config: {image: x}}")
	rendered := u.run("render", file, "--autoscaler-image", autoscalerImage)
	equal(t, "pods with the label", strings.Count(rendered, label), 3)
}

// enforce makes a ValidatingAdmissionPolicy hold for the pods of the user's namespace only.
func (u *user) enforce(expression string) {
	policy := fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  validations: [{expression: %[2]q, message: against the rules}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, u.namespace, expression)
	u.box.Kubectl(u.t, policy, "create", "-f", "-")
	u.t.Cleanup(func() { _, _ = u.box.TryKubectl(policy, "delete", "-f", "-") })
	sandbox.Eventually(u.t, func() error {
		_, err := u.box.TryKubectl("", "-n", u.namespace, "run", "trial", "--image=x", "--dry-run=server")
		return unless(err != nil && strings.Contains(err.Error(), "against the rules"), "the policy gave %v", err)
	})
}

// makeDisksOfRoot makes folders on the machine that look like new disks, and returns the folder that holds them.
func (u *user) makeDisksOfRoot(disks ...string) string {
	folder := "/run/" + u.namespace
	u.kubectl("run", "format", "--image=busybox:1.36", "--restart=Never", "--overrides", `{"spec": {
		"volumes": [{"name": "v", "hostPath": {"path": "`+folder+`", "type": "DirectoryOrCreate"}}],
		"containers": [{"name": "format", "image": "busybox:1.36", "volumeMounts": [{"name": "v", "mountPath": "/v"}],
			"command": ["sh", "-c", "for d in `+strings.Join(disks, " ")+`; do mkdir -p /v/$d/lost+found; done"]}]}}`)
	u.kubectl("wait", "pod/format", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m")
	return folder
}

func TestPatchesFitADetachedClusterToAPolicyAndItsDisksAreWritable(t *testing.T) {
	u := onNode(t)
	folder := u.makeDisksOfRoot("data", "redis")
	// The policy demands the toleration, since a taint on the machine would stop the pods of other tests.
	u.enforce(`has(object.metadata.labels) && 'team' in object.metadata.labels &&
		object.spec.serviceAccountName != 'default' &&
		(object.spec.serviceAccountName == 'nodes' || object.spec.tolerations.exists(t, t.key == 'pool'))`)
	disk := func(name string) string {
		return `persistent_volume: {local: {path: ` + folder + `/` + name + `}, nodeAffinity: {required:
      {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: Exists}]}]}}}`
	}
	const ordinaryUser = `image: "rayproject/ray:2.54.0", command: [sleep, "1000"]`
	file := u.file(manualsBlock(t, "automountServiceAccountToken") + `
  volumes:
    data: {mount_path: /data, ` + disk("data") + `}
  companions:
    redis:
      preset: redis
      pod: {metadata: {labels: {team: ml}}, spec: {serviceAccountName: nodes, containers: [{name: main}]}}
      volume: {` + disk("redis") + `}
` + strings.Replace(plainTypes, `image: "busybox:1.36"`, ordinaryUser, 1))

	contains(t, u.try("up", "-d", "--dry-run", "--autoscaler-image", autoscalerImage, file).stderr,
		"ServiceAccount nodes does not exist yet")
	u.run("up", "-d", "--autoscaler-image", autoscalerImage, file)
	equal(t, "the user who wrote", u.run("exec", "fit", "--", "sh", "-c", "touch /data/x && id -u"), "1000")
	equal(t, "Redis's save", u.run("exec", "fit", "--companion", "redis", "--", "redis-cli", "save"), "OK")
	u.run("down", "fit", "--yes", "--volumes")
}
