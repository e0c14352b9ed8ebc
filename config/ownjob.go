package config

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
)

// references lists, for a kind of object, the keys under which a pod's spec names one.
var references = map[string][][]string{
	"ConfigMap": {{"configMap", "name"}, {"configMapRef", "name"}, {"configMapKeyRef", "name"}},
	"Secret":    {{"secret", "secretName"}, {"secret", "name"}, {"secretRef", "name"}, {"secretKeyRef", "name"}},
}

// fitToOwnCluster changes a file's tree for one job's cluster. Its shared volumes stay those of the file's own cluster.
// The ConfigMaps and Secrets that its pods read get names of their own, so that each job sees its own file's content.
func fitToOwnCluster(root *yaml.Node, cluster, filesCluster string) {
	settings := document.Get(root, "provider")
	if document.Get(settings, "volumes") != nil && document.Get(settings, "volumes_of") == nil {
		document.Set(settings, "volumes_of", filesCluster)
	}
	for _, manifest := range document.Items(document.Get(settings, "manifests")) {
		name := document.Get(manifest, "metadata", "name")
		if name == nil {
			continue
		}
		mentions := findReferences(root, references[document.Text(manifest, "kind")], name.Value)
		// A name may also stand where podscale cannot know what it means, as in a command or a Role.
		if len(mentions) == 0 || countMentions(root, name.Value) > len(mentions)+1 {
			continue
		}
		own := name.Value + "-" + cluster
		for _, node := range append(mentions, name) {
			node.SetString(own)
		}
	}
}

func findReferences(node *yaml.Node, paths [][]string, name string) (found []*yaml.Node) {
	for _, path := range paths {
		if value := document.Get(node, path...); value != nil && value.Value == name {
			found = append(found, value)
		}
	}
	for _, child := range node.Content {
		found = append(found, findReferences(child, paths, name)...)
	}
	return found
}

// countMentions counts the values that equal a name, except the names of volumes and of their mounts.
func countMentions(node *yaml.Node, name string) (count int) {
	if node.Kind == yaml.ScalarNode && node.Value == name {
		return 1
	}
	for _, item := range document.Items(node) {
		count += countMentions(item, name)
	}
	for key, value := range document.Entries(node) {
		count += countMentions(value, name)
		if slices.Contains([]string{"volumes", "volumeMounts"}, key.Value) {
			for _, item := range document.Items(value) {
				if document.Text(item, "name") == name {
					count--
				}
			}
		}
	}
	return count
}
