package kubernetes

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func (d *design) ownRule(kind apply.Kind, component string, verbs ...string) rbacv1.PolicyRule {
	r := rule(kind.Group, kind.Resource, verbs...)
	r.ResourceNames = []string{d.Cluster.Own(component)}
	return r
}

// autoscalerRules is the least with which an autoscaler runs this cluster from inside.
func (d *design) autoscalerRules() []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{
		rule("", "pods", "get", "list", "watch", "create", "delete"),
		d.ownRule(apply.ConfigMap, componentRecord, "get", "watch"),
		d.ownRule(apply.ConfigMap, componentStatus, "get", "patch"),
		d.ownRule(apply.Lease, componentLock, "get", "update"),
		rule("", "events", "create", "watch"),
	}
	if name := d.ObjectName(); name != "" {
		object := rule(apply.RayCluster.Group, apply.RayCluster.Resource, "get", "watch", "patch")
		object.ResourceNames = []string{name}
		rules = append([]rbacv1.PolicyRule{rule("", "pods", "get", "list", "watch", "patch"), object}, rules[1:]...)
	}
	if d.needsToken() {
		rules = append(rules, d.ownRule(apply.Secret, podshape.TokenComponent, "get"))
	}
	if d.spec.Autoscaler != nil && d.spec.Autoscaler.Exec {
		rules = append(rules, rule("", "pods/exec", "create"))
	}
	return slices.Concat(rules, d.attachmentRules(), d.restoreRules(), d.grantedRules())
}

// restoreRules names each object: an apply that makes one is authorized by its name, unlike a plain create.
func (d *design) restoreRules() (rules []rbacv1.PolicyRule) {
	tended := d.tended()
	for _, kind := range apply.KindsOf(tended) {
		r := rule(kind.Group, kind.Resource, "get", "create", "patch")
		for _, object := range tended {
			if object.Kind == kind {
				r.ResourceNames = append(r.ResourceNames, object.GetName())
			}
		}
		rules = append(rules, r)
	}
	return rules
}

// grantedRules are those of the file's own Roles. Kubernetes lets only someone who has them write such a Role.
func (d *design) grantedRules() (rules []rbacv1.PolicyRule) {
	for _, object := range d.Objects {
		if role, ok := object.(*rbacv1.Role); ok {
			rules = append(rules, role.Rules...)
		}
	}
	for _, companion := range d.Companions {
		if companion.Template != nil {
			rules = append(rules, companion.Rules...)
		}
	}
	return rules
}

// nodeManagerRules is the least with which Ray's own autoscaler works. The record is read to make it the nodes' owner.
func (d *design) nodeManagerRules() []rbacv1.PolicyRule {
	return append([]rbacv1.PolicyRule{
		rule("", "pods", "get", "list", "watch", "create", "patch", "delete"), rule("", "pods/exec", "create"),
		d.ownRule(apply.ConfigMap, componentRecord, "get"),
	}, d.attachmentRules()...)
}

func (d *design) attachmentRules() (rules []rbacv1.PolicyRule) {
	for _, kind := range apply.KindsOf(d.samples()) {
		if kind != apply.Pod {
			rules = append(rules, rule(kind.Group, kind.Resource, "get", "create"))
		}
	}
	return rules
}

// userRules is what a person needs to bring this cluster up, use it and take it down.
func (d *design) userRules() (required, clusterWide, optional []rbacv1.PolicyRule) {
	required = []rbacv1.PolicyRule{
		rule("", "pods", "get", "list", "watch", "create", "patch", "delete"),
		rule("", "pods/exec", "create"), rule("", "pods/portforward", "create"), rule("", "pods/log", "get"),
		rule("", "configmaps", "get", "list", "watch", "create", "update", "patch", "delete"),
		rule(apply.Lease.Group, apply.Lease.Resource, "get", "list", "create", "update", "delete"),
	}
	kinds := apply.KindsOf(d.objects(""), d.samples())
	if len(d.spec.Templates) == 0 { // no file was given: assume a cluster with a head
		kinds = append(kinds, apply.Service)
	}
	if d.ObjectName() != "" {
		required = append(required, rule(apply.RayCluster.Group, apply.RayCluster.Resource, "get", "list", "watch", "create", "patch", "delete"))
	}
	for _, kind := range kinds {
		r := rule(kind.Group, kind.Resource, "get", "list", "create", "patch", "delete")
		if kind.ClusterWide {
			clusterWide = append(clusterWide, r)
		} else if kind != apply.Pod && (kind != apply.RayCluster || d.ObjectName() == "") && kind != apply.ConfigMap && kind != apply.Lease {
			required = append(required, r)
		}
	}
	for _, granted := range d.grantedRules() { // nobody can grant what they lack
		for _, group := range granted.APIGroups {
			for _, resource := range granted.Resources {
				r := rule(group, resource, granted.Verbs...)
				r.ResourceNames = granted.ResourceNames
				required = append(required, r)
			}
		}
	}
	if d.spec.Autoscaler != nil {
		return append(required, rule("", "events", "create", "watch")), clusterWide, []rbacv1.PolicyRule{rule("", "events", "list", "deletecollection")}
	}
	return required, clusterWide, []rbacv1.PolicyRule{rule("", "events", "create", "list", "watch", "deletecollection")}
}
