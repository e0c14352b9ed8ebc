package kubeapi

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Mapper resolves the names of kinds as kubectl does, including plurals and short names. It reads the API at first
// use, and keeps what it has read. It is for one goroutine.
type Mapper struct {
	clients  *Clients
	versions []servedVersion
	resolver meta.RESTMapper
}

// NewMapper returns a mapper that has read nothing yet.
func (c *Clients) NewMapper() *Mapper { return &Mapper{clients: c} }

// KindFor returns the kind that a resource's name stands for. Among several, it takes the one that the server prefers.
func (m *Mapper) KindFor(name schema.GroupVersionResource) (schema.GroupVersionKind, error) {
	err := m.load()
	if err != nil {
		// kubectl also survives one failed read when it resolves a name.
		err = m.load()
	}
	if err != nil {
		return schema.GroupVersionKind{}, err
	}
	return m.resolver.KindFor(m.expandShortName(name))
}

// RESTMapping returns the resource and the scope of a kind. An empty version means the preferred one.
func (m *Mapper) RESTMapping(kind schema.GroupKind, version string) (*meta.RESTMapping, error) {
	if err := m.load(); err != nil {
		return nil, err
	}
	return m.resolver.RESTMapping(kind, version)
}

func (m *Mapper) load() error {
	if m.resolver != nil {
		return nil
	}
	// The HTTP client's timeout bounds each request.
	versions, err := m.clients.discover(context.Background())
	if err != nil {
		return err
	}
	var all meta.MultiRESTMapper
	var resolver meta.PriorityRESTMapper
	for _, version := range versions {
		all = append(all, version.mapper())
		resolver.ResourcePriority = append(resolver.ResourcePriority, version.WithResource(meta.AnyResource))
		resolver.KindPriority = append(resolver.KindPriority, version.WithKind(meta.AnyKind))
	}
	resolver.Delegate = all
	m.versions, m.resolver = versions, resolver
	return nil
}

func (v servedVersion) mapper() meta.RESTMapper {
	mapper := meta.NewDefaultRESTMapper([]schema.GroupVersion{v.GroupVersion})
	for _, resource := range v.resources {
		scope := meta.RESTScopeRoot
		if resource.Namespaced {
			scope = meta.RESTScopeNamespace
		}
		lowerKind := strings.ToLower(resource.Kind)
		plural, singular := v.WithResource(resource.Name), v.WithResource(cmp.Or(resource.SingularName, lowerKind))
		// The true spelling comes last, since a resource maps back to the last kind that was added for it.
		mapper.AddSpecific(v.WithKind(lowerKind), plural, singular, scope)
		mapper.AddSpecific(v.WithKind(resource.Kind), plural, singular, scope)
		// Lists are known kinds, so that a manifest of one is not blamed on a missing CRD.
		mapper.Add(v.WithKind(resource.Kind+"List"), scope)
	}
	mapper.Add(v.WithKind("List"), meta.RESTScopeRoot)
	return mapper
}

// expandShortName replaces a short name with its resource. A resource's full name wins over another's short name, and
// a whole group wins over one that the given group only begins, as "storage" begins "storage.k8s.io".
func (m *Mapper) expandShortName(name schema.GroupVersionResource) schema.GroupVersionResource {
	var inGroup, inLongerGroup []schema.GroupVersionResource
	for _, version := range m.versions {
		groupMatches := name.Group == "" || name.Group == version.Group
		for _, resource := range version.resources {
			expanded := schema.GroupVersionResource{Group: version.Group, Resource: resource.Name}
			isShortName := slices.Contains(resource.ShortNames, name.Resource)
			switch {
			case groupMatches && (name.Resource == resource.Name || name.Resource == resource.SingularName):
				return name
			case isShortName && groupMatches:
				inGroup = append(inGroup, expanded)
			case isShortName && strings.HasPrefix(version.Group, name.Group):
				inLongerGroup = append(inLongerGroup, expanded)
			}
		}
	}
	return slices.Concat(inGroup, inLongerGroup, []schema.GroupVersionResource{name})[0]
}
