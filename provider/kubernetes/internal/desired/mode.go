package desired

import (
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
)

// Mode says who creates a cluster's pods: podscale itself ([PodMode]) or the KubeRay operator ([RayClusterMode]).
// It holds the differences that need no API server. Package backend has the others.
type Mode interface {
	// Object returns the custom object that backs the cluster. It is empty if there is none.
	Object() provider.ObjectRef
	// NodeListing says how a listing of the namespace's clusters finds this cluster's nodes.
	NodeListing() NodeListing

	// headSelector returns the labels by which a Service selects the head.
	headSelector() map[string]string
	// objects returns the objects that only this mode needs.
	objects(state *State) []*apply.Object
	// scalingRules returns the rights that an autoscaler needs to read, add and remove nodes.
	scalingRules() []rbacv1.PolicyRule
	// watchedKinds returns the kinds, apart from pods, that the backend watches.
	watchedKinds() []apply.Kind
	// checkTemplate reports what a node type asks for that this mode cannot provide.
	checkTemplate(template provider.Template, blueprint *podshape.Blueprint) []provider.Problem
}

// ModeFor returns a cluster's mode, given the name of the RayCluster that backs it, or "" if none does.
// No other code turns a name into a mode. backend.Lazy decides whether the settings or the record give the name.
func ModeFor(cluster names.Cluster, objectName string) Mode {
	if objectName == "" {
		return PodMode{cluster: cluster}
	}
	return RayClusterMode{cluster: cluster, name: objectName}
}

// NodeListing is a way to find nodes and the clusters that they belong to.
type NodeListing struct {
	// Selector is a label selector for pods.
	Selector string
	// ObjectLabel is the label that names each pod's [Mode.Object]. If it is empty, each pod's tags name its cluster.
	ObjectLabel string
}

// PodMode is the mode in which podscale creates and deletes the pods itself.
type PodMode struct {
	cluster names.Cluster
}

// Object implements [Mode].
func (PodMode) Object() provider.ObjectRef { return provider.ObjectRef{} }

// NodeListing implements [Mode]. One listing finds the nodes of all clusters in this mode.
func (PodMode) NodeListing() NodeListing {
	return NodeListing{Selector: provider.TagCluster + "," + names.NodeRoles}
}

func (m PodMode) headSelector() map[string]string {
	return map[string]string{
		provider.TagCluster: names.LabelValue(string(m.cluster)),
		provider.TagRole:    string(provider.Head),
	}
}

func (PodMode) objects(*State) []*apply.Object { return nil }

func (PodMode) scalingRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{rule("", "pods", "get", "list", "watch", "create", "delete")}
}

func (PodMode) watchedKinds() []apply.Kind { return nil }

func (PodMode) checkTemplate(provider.Template, *podshape.Blueprint) []provider.Problem { return nil }
