package desired

import (
	"slices"
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider"
)

const evidenceOfUser = "secrets/podscale-train-evidence: get create patch delete"

// describeRules writes each rule as "RESOURCE[/NAME]: VERBS".
func describeRules(rules []rbacv1.PolicyRule) []string {
	var described []string
	for _, r := range rules {
		target := strings.Join(slices.Concat(r.Resources, r.ResourceNames), "/")
		described = append(described, target+": "+strings.Join(r.Verbs, " "))
	}
	return described
}

func TestAnAutoscalerOfPlainPodsGetsOnlyWhatItsClusterUses(t *testing.T) {
	spec := specOf("companions: {cache: {image: redis, rules: [{apiGroups: [''], resources: [nodes], verbs: [get]}]}}")
	spec.Templates[0].Process.TokenEnv = "TOKEN"
	spec.Templates[1].Config = []byte("{pod: {image: ray}, service: {spec: {ports: [{port: 80}]}}}")
	spec.Autoscaler = &provider.Autoscaler{Exec: true}
	expectList(t, describeRules(build(t, spec).autoscalerRules()),
		"pods: get list watch create delete",
		"configmaps/podscale-train-record: get watch",
		"configmaps/podscale-train-status: get create patch",
		"leases/podscale-train-lock: get create update",
		"events: create watch",
		"secrets/podscale-train-token: get create patch",
		"services/train-head: get create patch",
		"pods/exec: create",
		"pods/log: get",
		"secrets/podscale-train-evidence: get create patch",
		"services: get create",
		"deployments/train-cache: get create patch",
		"rolebindings/train-cache: get create patch",
		"roles/train-cache: get create patch",
		"serviceaccounts/train-cache: get create patch",
		"nodes: get",
	)
}

func TestAnAutoscalerOfARayClusterCannotCreateOrDeletePods(t *testing.T) {
	spec := specOf(withRayCluster)
	spec.Autoscaler = &provider.Autoscaler{}
	expectList(t, describeRules(build(t, spec).autoscalerRules()),
		"pods: get list watch patch",
		"rayclusters/ray: get watch patch",
		"configmaps/podscale-train-record: get watch",
		"configmaps/podscale-train-status: get create patch",
		"leases/podscale-train-lock: get create update",
		"events: create watch",
		"services/train-head: get create patch",
		"pods/log: get",
		"secrets/podscale-train-evidence: get create patch",
	)
}

func TestUserRulesNameEachKindOnce(t *testing.T) {
	always := []string{
		"pods: get list watch create patch delete",
		"pods/exec: create",
		"pods/portforward: create",
		"pods/log: get",
		"configmaps: get list watch create update patch delete",
		"leases: get list create update delete",
	}
	const services = "services: get list create patch delete"
	for block, more := range map[string][]string{
		"{}":           {services},
		withRayCluster: {"rayclusters: get list watch create patch delete", services},
		// A RayCluster among the manifests is not watched.
		"manifests: [{apiVersion: ray.io/v1, kind: RayCluster, metadata: {name: other}}]": {
			"rayclusters: get list create patch delete", services,
		},
	} {
		rules := build(t, specOf(block)).UserRules()
		expectList(t, describeRules(rules.Required), slices.Concat(always, more)...)
		expectList(t, describeRules(rules.Optional), "pods/exec: get", "pods/portforward: get",
			"events: create list watch deletecollection", evidenceOfUser)
		expectList(t, describeRules(rules.ClusterWide))
	}
}

func TestAUserNeedsEveryRightThatTheClusterGrants(t *testing.T) {
	spec := specOf(`
volumes: {shared: {nfs: {server: nfs, path: /}, mount_path: /shared}}
companions: {cache: {image: redis, rules: [{apiGroups: [''], resources: [nodes, endpoints], verbs: [get]}]}}`)
	spec.Autoscaler = &provider.Autoscaler{}
	rules := build(t, spec).UserRules()
	expectList(t, describeRules(rules.Granted), "nodes: get", "endpoints: get", "events: create watch")
	expectList(t, describeRules(rules.Optional), "pods/exec: get", "pods/portforward: get",
		"events: list deletecollection", evidenceOfUser)
	expectList(t, describeRules(rules.ClusterWide), "persistentvolumes: get list create patch delete")
}
