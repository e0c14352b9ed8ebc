package settings

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// standInKinds are the kinds of which an object in the file takes the place of the one that podscale would generate.
// Deployments and Jobs are not among them, because podscale follows a companion by the pods that it has shaped itself.
var standInKinds = []string{
	"Service", "ServiceAccount", "PersistentVolumeClaim",
	"Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
	"Ingress.networking.k8s.io", "VirtualService.networking.istio.io",
}

// define records an object that the file writes out at a path, and reports it if its name is taken.
func (p *Parsed) define(r *report, path []string, kind schema.GroupKind, name string) {
	key := objectKey{kind: kind.Kind, name: name}
	if slices.Contains(standInKinds, kind.String()) && p.defined[key] == nil {
		p.defined[key] = path
		delete(p.reserved, key)
	}
	p.reserveName(r, at(path, "metadata", "name"), name, kind.Kind)
}

// Defines reports whether the file has an object that stands in for a generated one, and returns its path.
func (p *Parsed) Defines(kind schema.GroupKind, name string) (path []string, defined bool) {
	path, defined = p.defined[objectKey{kind: kind.Kind, name: name}]
	return path, defined && slices.Contains(standInKinds, kind.String())
}
