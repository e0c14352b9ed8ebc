package desired

import (
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/raycluster"
)

// RayClusterMode is the mode in which podscale edits a RayCluster, and the KubeRay operator creates the pods.
type RayClusterMode struct {
	cluster names.Cluster
	name    string
}

// Object implements [Mode].
func (m RayClusterMode) Object() provider.ObjectRef {
	return provider.ObjectRef{Kind: apply.RayCluster.GroupResource().String(), Name: m.name}
}

// NodeListing implements [Mode]. One listing finds the nodes of all RayClusters.
func (RayClusterMode) NodeListing() NodeListing {
	return NodeListing{Selector: raycluster.AnySelector, ObjectLabel: raycluster.LabelCluster}
}

func (m RayClusterMode) headSelector() map[string]string {
	return map[string]string{raycluster.LabelCluster: m.name, raycluster.LabelRole: string(provider.Head)}
}

// objects returns the RayCluster to create if there is none. One that exists is adopted as it is.
func (m RayClusterMode) objects(state *State) []*apply.Object {
	if !state.hasHead() {
		return nil
	}
	spec := map[string]any{}
	workerGroups := []any{}
	for i, template := range state.Spec.Templates {
		pod := state.Blueprints[i].Pod
		if template.Role == provider.Head {
			podTemplate, _ := raycluster.Template(pod, template.Type)
			spec["headGroupSpec"] = map[string]any{"rayStartParams": map[string]any{}, "template": podTemplate}
		} else {
			workerGroups = append(workerGroups, raycluster.NewGroup(pod, template.Type, template.Hosts))
		}
	}
	spec["workerGroupSpecs"] = workerGroups

	object := &apply.Object{
		Kind:         apply.RayCluster,
		Unstructured: &unstructured.Unstructured{Object: map[string]any{"spec": spec}},
		CreateOnly:   true,
	}
	object.SetGroupVersionKind(apply.RayCluster.GroupVersionKind())
	object.SetName(m.name)
	object.SetNamespace(state.Shaper.Namespace)
	podnode.SetTags(object, state.tags(names.ComponentManifest))
	return []*apply.Object{object}
}

func (m RayClusterMode) scalingRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule("", "pods", "get", "list", "watch", "patch"),
		onlyNamed(kindRule(apply.RayCluster, "get", "watch", "patch"), m.name),
	}
}

func (RayClusterMode) watchedKinds() []apply.Kind { return []apply.Kind{apply.RayCluster} }

func (RayClusterMode) checkTemplate(template provider.Template, blueprint *podshape.Blueprint) []provider.Problem {
	if len(blueprint.Claims) == 0 && !blueprint.UsesPodName() {
		return nil
	}
	return []provider.Problem{{
		NodeType: template.Type,
		Message: "with provider.object the operator names the pods, " +
			"so they cannot have volume_claims or ${RAY_POD_NAME}; use an ephemeral volume",
	}}
}
