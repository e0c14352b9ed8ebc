package apply

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// Kind is a kind of object and where the API serves it.
type Kind struct {
	schema.GroupVersionResource
	Name string
}

func kind(group, resource, name string) Kind {
	return Kind{schema.GroupVersionResource{Group: group, Version: "v1", Resource: resource}, name}
}

// The kinds that podscale makes.
var (
	Deployment     = kind("apps", "deployments", "Deployment")
	RayCluster     = kind("ray.io", "rayclusters", "RayCluster")
	Pod            = kind("", "pods", "Pod")
	Ingress        = kind("networking.k8s.io", "ingresses", "Ingress")
	Service        = kind("", "services", "Service")
	Claim          = kind("", "persistentvolumeclaims", "PersistentVolumeClaim")
	RoleBinding    = kind("rbac.authorization.k8s.io", "rolebindings", "RoleBinding")
	Role           = kind("rbac.authorization.k8s.io", "roles", "Role")
	ServiceAccount = kind("", "serviceaccounts", "ServiceAccount")
	Secret         = kind("", "secrets", "Secret")
	Lease          = kind("coordination.k8s.io", "leases", "Lease")
	ConfigMap      = kind("", "configmaps", "ConfigMap")

	// Kinds is in the order of removal: what makes pods, then pods, then what pods use.
	Kinds = []Kind{Deployment, RayCluster, Pod, Ingress, Service, Claim, RoleBinding, Role, ServiceAccount, Secret, Lease, ConfigMap}
)

// Describe names an object as kubectl does.
func (k Kind) Describe(name string) string { return strings.ToLower(k.Name) + "/" + name }

// Object is an object to write.
type Object struct {
	Kind Kind
	*unstructured.Unstructured
	// CreateOnly leaves an object alone once it exists: its content is state, not configuration.
	CreateOnly bool
	// Essential says that a stranger's object of the same name cannot stand in for this one.
	Essential bool
}

// From converts a typed object of one of [Kinds]. This is the one place where types become maps.
func From(typed runtime.Object) *Object {
	_, typeName, _ := strings.Cut(fmt.Sprintf("%T", typed), ".")
	k := Kinds[slices.IndexFunc(Kinds, func(k Kind) bool { return k.Name == typeName })]
	body := map[string]any{}
	text, _ := json.Marshal(typed)
	_ = kjson.Unmarshal(text, &body)
	delete(body, "status")
	object := &Object{Kind: k, Unstructured: &unstructured.Unstructured{Object: body}}
	object.SetGroupVersionKind(k.GroupVersion().WithKind(k.Name))
	return object
}
