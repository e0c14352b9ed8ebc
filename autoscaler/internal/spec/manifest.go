package spec

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/document"
)

// TagProtection marks a head that is known to have the protection that its file asks for. It has no reserved prefix,
// because `up` also sets it on a head that runs already.
const TagProtection = "podscale-protection"

// manifests returns the documents of a file that was written for another tool, or nil for a cluster file.
func manifests(file *config.Cluster) []*yaml.Node {
	documents, _ := document.Parse(file.Text)
	if slices.ContainsFunc(documents, func(d *yaml.Node) bool { return document.Get(d, "provider") != nil }) {
		return nil
	}
	var flat []*yaml.Node
	for _, d := range documents {
		if strings.HasSuffix(document.Text(d, "kind"), "List") {
			flat = append(flat, document.Items(document.Get(d, "items"))...)
		} else {
			flat = append(flat, d)
		}
	}
	return flat
}

// Protections says what another tool's manifest asks for that the first release accepted and then ignored. A cluster
// that it started from such a file, and every node that its autoscaler launches, goes without them.
type Protections struct {
	// Token is set for a RayCluster with authOptions.
	Token bool
	// NetworkPolicy is set if one stands beside the manifest. It is likely to select by the operator's labels.
	NetworkPolicy bool
	// GeneratedPolicy is set for a RayCluster with a networkPolicy.
	GeneratedPolicy bool
}

// ProtectionsOf returns those that a file asks for.
func ProtectionsOf(file *config.Cluster) Protections {
	var p Protections
	var cluster *yaml.Node
	for _, manifest := range manifests(file) {
		switch document.Text(manifest, "kind") {
		case "RayCluster", "DaskCluster":
			// The cluster's name selects among several. That of an only one may have been overridden.
			if cluster == nil || document.Text(manifest, "metadata", "name") == file.Name {
				cluster = manifest
			}
		case "NetworkPolicy":
			p.NetworkPolicy = true
		}
	}
	p.GeneratedPolicy = !document.IsNull(document.Get(cluster, "spec", "networkPolicy"))
	options := document.Get(cluster, "spec", "authOptions")
	if cluster == nil {
		options = nestedAuth(manifests(file))
	}
	asks := !document.IsNull(options) && document.Text(options, "mode") != "disabled"
	p.Token = asks && file.Framework == config.Ray
	return p
}

func nestedAuth(manifests []*yaml.Node) *yaml.Node {
	for _, manifest := range manifests {
		switch document.Text(manifest, "kind") {
		case "RayJob":
			return document.Get(manifest, "spec", "rayClusterSpec", "authOptions")
		case "RayService":
			return document.Get(manifest, "spec", "rayClusterConfig", "authOptions")
		}
	}
	return nil
}

// Name names one of the protections as the file does, or returns "" if there is none.
func (p Protections) Name() string {
	switch {
	case p.Token:
		return "authOptions"
	case p.NetworkPolicy:
		return "NetworkPolicy"
	}
	return ""
}
