package config_test

import (
	"strings"
	"testing"

	"github.com/podscale/podscale/config"
)

func TestAJobsOwnClusterSharesVolumesAndHasItsOwnConfigMaps(t *testing.T) {
	file, err := config.Parse("f.yaml", []byte(`
cluster_name: train
framework: none
provider:
  volumes: {data: {size: 1Gi}}
  manifests:
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: code}}
    - {apiVersion: v1, kind: ConfigMap, metadata: {name: named-in-a-command}}
available_node_types:
  a:
    node_config: &pod
      spec:
        containers:
          - {image: x, args: [named-in-a-command], volumeMounts: [{name: code, mountPath: /c}],
             envFrom: [{configMapRef: {name: named-in-a-command}}]}
        volumes: [{name: code, configMap: {name: code}}]
  b: {node_config: *pod}
`), config.Options{Name: "train-x", JobOf: "train"})
	if err != nil {
		t.Fatal(err)
	}
	text := string(file.Provider) + string(file.NodeTypes[0].NodeConfig) + string(file.NodeTypes[1].NodeConfig)
	for words, want := range map[string]int{"volumes_of: train\n": 1, "name: code-train-x}": 3, "command-train-x": 0} {
		if got := strings.Count(text, words); got != want {
			t.Errorf("%q occurs %d times, want %d, in:\n%s", words, got, want, text)
		}
	}
}
