package simulation

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/podscale/podscale/config"
)

const allWorkers = "all workers"

// maximums are the same in every file.
var maximums = map[string]int{"a": 4, "b": 5, "head": 1, allWorkers: 7}

var image = regexp.MustCompile(`image-\d`)

func imageOf(text string) string { return image.FindString(text) }

// clusterFiles are the versions of a cluster's file that `up` chooses among. They differ in image and file mounts.
type clusterFiles struct {
	plain, ray, limited []*config.Cluster
	// job is for a job's own cluster.
	job *config.Cluster
}

func newClusterFiles(t *testing.T) clusterFiles {
	var files clusterFiles
	for i := range 3 {
		text := fmt.Sprintf(`
cluster_name: c
max_workers: 7
idle_timeout_minutes: 0.02
available_node_types:
  a: {min_workers: %d, max_workers: 4, node_config: &pod {image: image-%[1]d}}
  b: {max_workers: 5, node_config: *pod}
`, i)
		var mounts string
		if i > 0 {
			path := filepath.Join(t.TempDir(), "data")
			must(t, os.WriteFile(path, fmt.Append(nil, i), 0o600))
			mounts = "file_mounts: {/data: " + path + "}\n"
		}
		const head = "  head: {resources: {CPU: 0}, node_config: *pod}\nhead_node_type: head\n"
		files.plain = append(files.plain, parse(t, text+"framework: none\n"+mounts))
		files.ray = append(files.ray, parse(t, text+head+mounts))
		files.limited = append(files.limited, parse(t, text+head+mounts+shutdownKeys))
	}
	files.job = parse(t, `{cluster_name: own, autoscaler_image: podscale, head_node_type: head, available_node_types: {
		head: {node_config: &pod {image: image-0}}, a: {min_workers: 1, max_workers: 1, node_config: *pod}}}`)
	return files
}

func parse(t *testing.T, text string) *config.Cluster {
	file, err := config.Parse("cluster.yaml", []byte(text), config.Options{})
	must(t, err)
	return file
}
