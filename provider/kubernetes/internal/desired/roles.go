package desired

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
)

// BoundRole returns the Role or ClusterRole among objects that a binding refers to, or nil.
func BoundRole(binding *apply.Object, objects []*apply.Object) *apply.Object {
	ref, _, _ := unstructured.NestedStringMap(binding.Object, "roleRef")
	for _, object := range objects {
		if object.Kind.Group == rbacv1.GroupName && object.Kind.Name == ref["kind"] && object.GetName() == ref["name"] {
			return object
		}
	}
	return nil
}

// RulesOf returns the rules of a Role or a ClusterRole, one for each API group and resource.
func RulesOf(role *apply.Object) []rbacv1.PolicyRule {
	var typed rbacv1.ClusterRole
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(role.Object, &typed)
	return splitByResource(typed.Rules)
}

// RuleOnRole grants a verb on one Role or ClusterRole.
func RuleOnRole(verb, kind, name string) rbacv1.PolicyRule {
	return onlyNamed(rule(rbacv1.GroupName, strings.ToLower(kind)+"s", verb), name)
}

// RulesToWrite returns what a user needs beyond [State.UserRules] to write one of a cluster's roles and bindings.
func RulesToWrite(object *apply.Object, objects []*apply.Object) []rbacv1.PolicyRule {
	ref, isBinding, _ := unstructured.NestedStringMap(object.Object, "roleRef")
	switch {
	case isBinding && BoundRole(object, objects) == nil:
		return []rbacv1.PolicyRule{RuleOnRole("bind", ref["kind"], ref["name"])}
	case !isBinding && object.Kind.ClusterWide:
		return RulesOf(object)
	}
	return nil
}
