package desired

import (
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

func kindRule(kind apply.Kind, verbs ...string) rbacv1.PolicyRule {
	return rule(kind.Group, kind.Resource, verbs...)
}

// onlyNamed limits a rule to the objects with these names. Without names, the rule covers all objects.
func onlyNamed(r rbacv1.PolicyRule, objectNames ...string) rbacv1.PolicyRule {
	r.ResourceNames = objectNames
	return r
}

// componentRule grants verbs on one of podscale's own objects.
func (s *State) componentRule(kind apply.Kind, component string, verbs ...string) rbacv1.PolicyRule {
	return onlyNamed(kindRule(kind, verbs...), s.Shaper.Cluster.Own(component))
}

// autoscalerRules returns the minimal rules with which podscale's autoscaler runs the cluster from inside.
func (s *State) autoscalerRules() []rbacv1.PolicyRule {
	rules := append(s.Mode.scalingRules(),
		s.componentRule(apply.ConfigMap, names.ComponentRecord, "get", "watch"),
		s.componentRule(apply.ConfigMap, names.ComponentStatus, "get", "create", "patch"),
		s.componentRule(apply.Lease, names.ComponentLock, "get", "create", "update"),
		rule("", "events", "create", "watch"),
	)
	switch {
	case s.needsToken():
		rules = append(rules, s.componentRule(apply.Secret, podshape.TokenComponent, "get", "create", "patch"))
	case s.hasToken(): // The user may lack the rights with which this one could be restored.
		rules = append(rules, s.componentRule(apply.Secret, podshape.TokenComponent, "get"))
	}
	for _, secret := range s.protectingSecrets(Secrets{}) {
		rules = append(rules, onlyNamed(kindRule(apply.Secret, "get", "create", "patch"), secret.GetName()))
	}
	if s.patchesNodes() {
		rules = append(rules, kindRule(apply.Pod, "patch"))
	}
	if service := s.HeadService(); service != nil {
		rules = append(rules, onlyNamed(kindRule(apply.Service, "get", "create", "patch"), service.GetName()))
	}
	if s.Spec.Autoscaler.Exec {
		rules = append(rules, rule("", "pods/exec", "create"))
	}
	if s.Spec.Autoscaler.EndsCluster {
		rules = append(rules,
			s.componentRule(apply.ConfigMap, names.ComponentRecord, "update", "delete"),
			s.componentRule(apply.ConfigMap, names.ComponentEnding, "get", "create", "patch"),
		)
		if name := s.Mode.Object().Name; name != "" {
			rules = append(rules, onlyNamed(kindRule(apply.RayCluster, "delete"), name))
		}
	}
	optional := slices.DeleteFunc(s.OptionalAutoscalerRules(), func(r rbacv1.PolicyRule) bool {
		return slices.Contains(s.Ungrantable, r.Resources[0])
	})
	return slices.Concat(rules, optional, s.attachmentRules(), s.restoreRules(), s.grantedRules())
}

// patchesNodes reports whether the autoscaler gives nodes their certificates, or the label of those that serve, or
// takes Kueue's finalizer off them.
func (s *State) patchesNodes() bool {
	hasOwn := func(t provider.Template) bool { return t.Process.Certificate == provider.OwnCertificate }
	return len(s.Spec.Served)+len(s.Queues()) > 0 || slices.ContainsFunc(s.Spec.Templates, hasOwn)
}

// OptionalAutoscalerRules allows keeping the logs of the nodes that are lost, and reading Kueue's reasons.
func (s *State) OptionalAutoscalerRules() []rbacv1.PolicyRule {
	return append([]rbacv1.PolicyRule{
		rule("", "pods/log", "get"),
		s.componentRule(apply.Secret, names.ComponentEvidence, "get", "create", "patch"),
	}, s.workloadRules()...)
}

// nodeManagerRules returns the minimal rules with which Ray's own autoscaler works. It needs to read the record in
// order to make the record the owner of new nodes.
func (s *State) nodeManagerRules() []rbacv1.PolicyRule {
	rules := []rbacv1.PolicyRule{
		rule("", "pods", "get", "list", "watch", "create", "patch", "delete"),
		rule("", "pods/exec", "create"),
		s.componentRule(apply.ConfigMap, names.ComponentRecord, "get"),
	}
	return append(rules, s.attachmentRules()...)
}

// attachmentRules allows creating the objects that belong to a single node, such as its Service.
func (s *State) attachmentRules() []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, kind := range apply.KindsOf(s.NodeSamples()) {
		if kind != apply.Pod {
			rules = append(rules, kindRule(kind, "get", "create"))
		}
	}
	return rules
}

// restoreRules allows writing the restorable objects, and no others of their kinds. Limiting "create" by name works
// here because a server-side apply that creates an object is authorized by the object's name, unlike a POST.
func (s *State) restoreRules() []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	objects := s.RestorableObjects()
	for _, kind := range apply.KindsOf(objects) {
		var objectNames []string
		for _, object := range objects {
			if object.Kind == kind {
				objectNames = append(objectNames, object.GetName())
			}
		}
		rules = append(rules, onlyNamed(kindRule(kind, "get", "create", "patch"), objectNames...))
	}
	return rules
}

// grantedRules returns the rules of the Roles that the provider block declares. Kubernetes lets only someone who
// has those rights write such a Role.
func (s *State) grantedRules() []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, object := range s.Shaper.Objects {
		if role, ok := object.(*rbacv1.Role); ok {
			rules = append(rules, role.Rules...)
		}
	}
	for _, companion := range s.Shaper.Companions {
		if companion.Template != nil {
			rules = append(rules, companion.Rules...)
		}
	}
	return rules
}

// UserRules are the rights that a person needs to bring a cluster up, use it and take it down.
// Each rule has exactly one API group and one resource.
type UserRules struct {
	// Required and Optional apply in the cluster's namespace. podscale works without the optional ones.
	Required, Optional []rbacv1.PolicyRule
	// Granted are those that the cluster's Roles grant. The user needs them only in order to write and bind those
	// Roles, for which `escalate` and `bind` do as well.
	Granted []rbacv1.PolicyRule
	// ClusterWide are required too, and need a ClusterRole.
	ClusterWide []rbacv1.PolicyRule
}

// UserRules returns the rights that a person needs for this cluster.
func (s *State) UserRules() UserRules {
	rules := UserRules{Required: []rbacv1.PolicyRule{
		rule("", "pods", "get", "list", "watch", "create", "patch", "delete"),
		rule("", "pods/exec", "create"),
		rule("", "pods/portforward", "create"),
		rule("", "pods/log", "get"),
		kindRule(apply.ConfigMap, "get", "list", "watch", "create", "update", "patch", "delete"),
		kindRule(apply.Lease, "get", "list", "create", "update", "delete"),
	}}
	covered := []apply.Kind{apply.Pod, apply.ConfigMap, apply.Lease}
	for _, kind := range s.Mode.watchedKinds() {
		rules.Required = append(rules.Required, kindRule(kind, "get", "list", "watch", "create", "patch", "delete"))
		covered = append(covered, kind)
	}

	kinds := apply.Union(s.RequiredKinds(), s.jobKinds())
	if len(s.Spec.Templates) == 0 { // No cluster file was given, so assume a cluster with a head.
		kinds = append(kinds, apply.Service)
	}
	for _, kind := range kinds {
		manage := kindRule(kind, "get", "list", "create", "patch", "delete")
		if kind.ClusterWide {
			rules.ClusterWide = append(rules.ClusterWide, manage)
		} else if !slices.Contains(covered, kind) {
			rules.Required = append(rules.Required, manage)
		}
	}
	rules.Granted = splitByResource(s.grantedRules())

	// Behind a proxy that refuses SPDY, exec and port-forward use WebSocket, which starts with a GET.
	rules.Optional = []rbacv1.PolicyRule{rule("", "pods/exec", "get"), rule("", "pods/portforward", "get")}

	// The user grants the autoscaler its rights on events, and so must have them too.
	if s.Spec.Autoscaler != nil {
		rules.Granted = append(rules.Granted, rule("", "events", "create", "watch"))
		rules.Optional = append(rules.Optional, rule("", "events", "list", "deletecollection"))
	} else {
		rules.Optional = append(rules.Optional, rule("", "events", "create", "list", "watch", "deletecollection"))
	}
	if s.WantsOptionalToken() && !slices.Contains(kinds, apply.Secret) {
		rules.Optional = append(rules.Optional, TokenRule())
	}
	if !slices.Contains(kinds, apply.Secret) {
		evidence := kindRule(apply.Secret, "get", "create", "patch", "delete")
		if s.Shaper.Cluster != "" {
			evidence = onlyNamed(evidence, s.Shaper.Cluster.Own(names.ComponentEvidence))
		}
		rules.Optional = append(rules.Optional, evidence)
	}
	rules.Optional = append(rules.Optional, s.userQueueRules()...)
	return rules
}

// splitByResource returns one rule for each API group and resource of the given rules.
func splitByResource(rules []rbacv1.PolicyRule) []rbacv1.PolicyRule {
	var split []rbacv1.PolicyRule
	for _, r := range rules {
		for _, group := range r.APIGroups {
			for _, resource := range r.Resources {
				split = append(split, onlyNamed(rule(group, resource, r.Verbs...), r.ResourceNames...))
			}
		}
	}
	return split
}
