package apply

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Kind is a kind of object and where the API serves it.
type Kind struct {
	schema.GroupVersionResource
	Name string
	// ClusterWide says that its objects are in no namespace.
	ClusterWide bool
}

func kind(group, resource, name string) Kind {
	return Kind{GroupVersionResource: schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}, Name: name}
}

// The kinds that podscale makes.
var (
	Deployment     = kind("apps", "deployments", "Deployment")
	ReplicaSet     = kind("apps", "replicasets", "ReplicaSet")
	Job            = kind("batch", "jobs", "Job")
	RayCluster     = kind("ray.io", "rayclusters", "RayCluster")
	Pod            = kind("", "pods", "Pod")
	Ingress        = kind("networking.k8s.io", "ingresses", "Ingress")
	Service        = kind("", "services", "Service")
	Claim          = kind("", "persistentvolumeclaims", "PersistentVolumeClaim")
	Volume         = Kind{schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumes"}, "PersistentVolume", true}
	RoleBinding    = kind("rbac.authorization.k8s.io", "rolebindings", "RoleBinding")
	Role           = kind("rbac.authorization.k8s.io", "roles", "Role")
	ServiceAccount = kind("", "serviceaccounts", "ServiceAccount")
	Secret         = kind("", "secrets", "Secret")
	Lease          = kind("coordination.k8s.io", "leases", "Lease")
	ConfigMap      = kind("", "configmaps", "ConfigMap")

	// Kinds is in the order of removal: what makes pods, then pods, then what pods use.
	Kinds = []Kind{Deployment, ReplicaSet, Job, RayCluster, Pod, Ingress, Service, Claim, Volume, RoleBinding, Role, ServiceAccount, Secret, Lease, ConfigMap}
)

// Describe names an object as kubectl does.
func (k Kind) Describe(name string) string { return strings.ToLower(k.Name) + "/" + name }

// GroupVersionKind is how an object names its kind.
func (k Kind) GroupVersionKind() schema.GroupVersionKind { return k.GroupVersion().WithKind(k.Name) }

// Union lists each kind once, in the order of removal. Those that are not among [Kinds] may make pods, so they come first.
func Union(lists ...[]Kind) []Kind {
	return slices.Compact(slices.SortedFunc(slices.Values(slices.Concat(lists...)), func(a, b Kind) int {
		return cmp.Or(slices.Index(Kinds, a)-slices.Index(Kinds, b), cmp.Compare(a.String(), b.String()))
	}))
}

// KindsOf lists the kinds among objects, in the order of removal.
func KindsOf(objects ...[]*Object) []Kind {
	var kinds []Kind
	for _, object := range slices.Concat(objects...) {
		kinds = append(kinds, object.Kind)
	}
	return Union(kinds)
}

// FormatKinds writes each of [Kinds] as RESOURCE.GROUP, and any other as RESOURCE.GROUP/VERSION/KIND[/cluster].
func FormatKinds(kinds []Kind) string {
	var entries []string
	for _, k := range kinds {
		entry := k.GroupResource().String()
		if !slices.Contains(Kinds, k) {
			if entry += "/" + k.Version + "/" + k.Name; k.ClusterWide {
				entry += "/cluster"
			}
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, ",")
}

// ParseKinds undoes [FormatKinds].
func ParseKinds(text string) (kinds []Kind) {
	for entry := range strings.SplitSeq(text, ",") {
		parts := strings.Split(entry, "/")
		resource := schema.ParseGroupResource(parts[0])
		if len(parts) >= 3 {
			kinds = append(kinds, Kind{resource.WithVersion(parts[1]), parts[2], len(parts) > 3})
		} else if i := slices.IndexFunc(Kinds, func(k Kind) bool { return k.GroupResource() == resource }); i >= 0 {
			kinds = append(kinds, Kinds[i])
		}
	}
	return kinds
}
