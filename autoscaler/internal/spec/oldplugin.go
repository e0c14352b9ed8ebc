package spec

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

// replaceNodesKey is in every patch that is translated from a manifest. The first release's plugin refuses it.
const replaceNodesKey = "replace_nodes"

// refusesTranslatedPatches reports whether the plugin is too old for patches that the user did not write.
func refusesTranslatedPatches(file *config.Cluster, inspection provider.Inspection) bool {
	isAboutTheKey := func(problem provider.Problem) bool {
		path := problem.Path
		return problem.NodeType == "" && len(path) == 3 && path[0] == "patches" && path[2] == replaceNodesKey
	}
	return slices.ContainsFunc(inspection.Problems, isAboutTheKey) && manifests(file) != nil
}

// WithoutTranslatedPatches returns a file's provider block as every release of the plugin accepts it.
func WithoutTranslatedPatches(file *config.Cluster) []byte {
	settings, _ := takeTranslatedPatches(file)
	return settings
}

// takeTranslatedPatches splits a file's provider block into the patches that were translated, and the rest.
func takeTranslatedPatches(file *config.Cluster) (settings []byte, patches []*yaml.Node) {
	blocks, _ := document.Parse(file.Provider)
	if len(blocks) != 1 || manifests(file) == nil {
		return file.Provider, nil
	}
	_, list := document.Take(blocks[0], "patches")
	document.Take(blocks[0], "gang") // It needs the queue that those patches name.
	settings, err := document.Marshal(blocks[0])
	if err != nil || list == nil {
		return file.Provider, nil
	}
	return settings, document.Items(list)
}

// forOldPlugin returns a copy of a file without its translated patches, whose pods are then as that plugin's own
// release made them. Services and policies select by the patches' labels, so it returns those as tags, by node type.
func forOldPlugin(file *config.Cluster) (*config.Cluster, map[string]map[string]string) {
	settings, patches := takeTranslatedPatches(file)
	tags := map[string]map[string]string{}
	for _, patch := range patches {
		nodeType := document.Text(patch, "node_type")
		for key, value := range document.Entries(document.Get(patch, "patch", "metadata", "labels")) {
			if tags[nodeType] == nil {
				tags[nodeType] = map[string]string{}
			}
			tags[nodeType][key.Value] = document.Text(value)
		}
	}
	warning := file.Problem(nil, "the provider's plugin is older than this podscale, so new pods get only the labels "+
		"of what the operator would add to them, and running pods not even those; upgrade the plugin")
	warning.Warning = true
	namesScheduler := func(p *yaml.Node) bool { return document.Text(p, "patch", "spec", "schedulerName") != "" }
	if slices.ContainsFunc(patches, namesScheduler) {
		warning = file.Problem(nil, "the provider's plugin is too old to give the pods to the manifest's scheduler; "+
			"upgrade the plugin")
	}
	trimmed := *file
	trimmed.Provider = withoutHeadlessHead(settings)
	trimmed.Warnings = append(slices.Clone(file.Warnings), warning)
	return &trimmed, tags
}

// withoutHeadlessHead leaves the address of a RayCluster's head Service as it is. The first release gave it one, and
// its plugin cannot make a Service anew in order to take that away.
func withoutHeadlessHead(settings []byte) []byte {
	blocks, _ := document.Parse(settings)
	if len(blocks) != 1 {
		return settings
	}
	for _, service := range document.Items(document.Get(blocks[0], "services")) {
		isHeads := strings.HasSuffix(document.Text(service, "metadata", "name"), "-head-svc")
		if isHeads && document.Text(service, "spec", "clusterIP") == "None" {
			document.Take(document.Get(service, "spec"), "clusterIP")
		}
	}
	edited, err := document.Marshal(blocks[0])
	if err != nil {
		return settings
	}
	return edited
}
