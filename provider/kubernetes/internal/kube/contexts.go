package kube

import (
	"cmp"
	"slices"
)

// KnownNamespaces returns the target's namespace and those of the kubeconfig's contexts for the same server, sorted.
func (t Target) KnownNamespaces() []string {
	namespaces := []string{t.Namespace}
	raw, _ := t.loader.RawConfig()
	serverOf := func(contextName string) string {
		if entry := raw.Contexts[contextName]; entry != nil && raw.Clusters[entry.Cluster] != nil {
			return raw.Clusters[entry.Cluster].Server
		}
		return ""
	}
	server := serverOf(t.context)
	for name, entry := range raw.Contexts {
		if server != "" && serverOf(name) == server {
			namespaces = append(namespaces, cmp.Or(entry.Namespace, "default"))
		}
	}
	slices.Sort(namespaces)
	return slices.Compact(namespaces)
}
