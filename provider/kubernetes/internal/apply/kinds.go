package apply

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind of object, and the resource under which the API serves it.
type Kind struct {
	schema.GroupVersionResource
	Name string
	// ClusterWide is true if the kind is cluster-scoped, so that its objects are in no namespace.
	ClusterWide bool
}

func namespaced(group, resource, name string) Kind {
	groupVersion := schema.GroupVersion{Group: group, Version: "v1"}
	return Kind{GroupVersionResource: groupVersion.WithResource(resource), Name: name}
}

func clusterScoped(group, resource, name string) Kind {
	kind := namespaced(group, resource, name)
	kind.ClusterWide = true
	return kind
}

// The kinds that podscale knows without discovery.
var (
	Deployment     = namespaced("apps", "deployments", "Deployment")
	ReplicaSet     = namespaced("apps", "replicasets", "ReplicaSet")
	Job            = namespaced("batch", "jobs", "Job")
	RayCluster     = namespaced("ray.io", "rayclusters", "RayCluster")
	Pod            = namespaced("", "pods", "Pod")
	Ingress        = namespaced("networking.k8s.io", "ingresses", "Ingress")
	Service        = namespaced("", "services", "Service")
	Claim          = namespaced("", "persistentvolumeclaims", "PersistentVolumeClaim")
	Volume         = clusterScoped("", "persistentvolumes", "PersistentVolume")
	RoleBinding    = namespaced("rbac.authorization.k8s.io", "rolebindings", "RoleBinding")
	Role           = namespaced("rbac.authorization.k8s.io", "roles", "Role")
	ServiceAccount = namespaced("", "serviceaccounts", "ServiceAccount")
	Secret         = namespaced("", "secrets", "Secret")
	Lease          = namespaced("coordination.k8s.io", "leases", "Lease")
	ConfigMap      = namespaced("", "configmaps", "ConfigMap")
)

// Kinds lists the known kinds in the order of deletion: what creates pods, then pods, then what pods use.
var Kinds = []Kind{
	Deployment, ReplicaSet, Job, RayCluster,
	Pod,
	Ingress, Service, Claim, Volume, RoleBinding, Role, ServiceAccount, Secret, Lease, ConfigMap,
}

// Describe names an object as kubectl does.
func (k Kind) Describe(name string) string { return strings.ToLower(k.Name) + "/" + name }

// GroupVersionKind returns the apiVersion and kind that an object of this kind declares.
func (k Kind) GroupVersionKind() schema.GroupVersionKind { return k.GroupVersion().WithKind(k.Name) }

// Union lists each kind once, in the order of deletion. Kinds that are not among [Kinds] come first, because they may
// create pods.
func Union(lists ...[]Kind) []Kind {
	kinds := slices.Concat(lists...)
	slices.SortFunc(kinds, func(a, b Kind) int {
		return cmp.Or(slices.Index(Kinds, a)-slices.Index(Kinds, b), cmp.Compare(a.String(), b.String()))
	})
	return slices.Compact(kinds)
}

// KindsOf lists the kinds of some objects, in the order of deletion.
func KindsOf(objects ...[]*Object) []Kind {
	var kinds []Kind
	for _, object := range slices.Concat(objects...) {
		kinds = append(kinds, object.Kind)
	}
	return Union(kinds)
}

// FormatKinds writes a comma-separated list. One of [Kinds] is written as RESOURCE.GROUP, and any other kind as
// RESOURCE.GROUP/VERSION/KIND, followed by /cluster if it is cluster-scoped.
func FormatKinds(kinds []Kind) string {
	var entries []string
	for _, kind := range kinds {
		entry := kind.GroupResource().String()
		if !slices.Contains(Kinds, kind) {
			entry += "/" + kind.Version + "/" + kind.Name
			if kind.ClusterWide {
				entry += "/cluster"
			}
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, ",")
}

// ParseKinds reads the output of [FormatKinds]. It skips the entries that it does not understand.
func ParseKinds(text string) []Kind {
	var kinds []Kind
	for entry := range strings.SplitSeq(text, ",") {
		parts := strings.Split(entry, "/")
		groupResource := schema.ParseGroupResource(parts[0])
		if len(parts) >= 3 {
			kinds = append(kinds, Kind{
				GroupVersionResource: groupResource.WithVersion(parts[1]),
				Name:                 parts[2],
				ClusterWide:          len(parts) > 3,
			})
			continue
		}
		if i := slices.IndexFunc(Kinds, func(k Kind) bool { return k.GroupResource() == groupResource }); i >= 0 {
			kinds = append(kinds, Kinds[i])
		}
	}
	return kinds
}
