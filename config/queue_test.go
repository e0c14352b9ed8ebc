package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/podscale/podscale/config"
)

func TestAManifestsQueueReachesItsPods(t *testing.T) {
	const noGang = "not as a gang"
	for labels, want := range map[string][]string{
		"kueue.x-k8s.io/queue-name: ml, kueue.x-k8s.io/priority-class: high": {
			"kueue.x-k8s.io/queue-name: ml", "kueue.x-k8s.io/priority-class: high", "gang: true",
		},
		"volcano.sh/queue-name: ml, ray.io/priority-class-name: high": {
			"schedulerName: volcano", "scheduling.volcano.sh/queue-name: ml", "priorityClassName: high", noGang,
		},
		"yunikorn.apache.org/queue: root.ml, yunikorn.apache.org/app-id: a1": {
			"schedulerName: yunikorn", "queue: root.ml", "applicationId: a1", noGang,
		},
		"kai.scheduler/queue: ml": {"schedulerName: kai-scheduler", "kai.scheduler/queue: ml", noGang},
	} {
		asJob := strings.Replace(rayJob(""), "name: j", "name: j, labels: {"+labels+"}", 1)
		for _, text := range []string{manifest{metadata: "labels: {" + labels + "}"}.String(), asJob} {
			cluster := parse(t, "c.yaml", text)
			got := string(cluster.Provider) + fmt.Sprint(cluster.Warnings)
			for _, words := range want {
				if !strings.Contains(got, words) {
					t.Errorf("%q is not in\n%s", words, got)
				}
			}
		}
	}
}

func TestADaskClustersQueueReachesItsPods(t *testing.T) {
	cluster := parse(t, "c.yaml", `kind: DaskCluster
metadata: {name: d, labels: {kueue.x-k8s.io/queue-name: ml}}
spec:
  scheduler: {spec: {containers: [{name: scheduler, image: dask}]}}
  worker: {spec: {containers: [{name: worker, image: dask}]}}`)
	for _, nodeType := range cluster.NodeTypes {
		if !strings.Contains(string(nodeType.NodeConfig), "kueue.x-k8s.io/queue-name: ml") {
			t.Errorf("type %s has\n%s", nodeType.Name, nodeType.NodeConfig)
		}
	}
}

func TestAQueueOfAClusterFromBeforeQueuesStaysWithoutEffect(t *testing.T) {
	for _, label := range []string{"kueue.x-k8s.io/queue-name: ml", "volcano.sh/queue-name: ml"} {
		text := manifest{metadata: "labels: {" + label + "}"}.String()
		cluster, err := config.Parse("c.yaml", []byte(text), config.Options{Stored: true, BeforeQueues: true})
		if err != nil {
			t.Fatal(err)
		}
		if got := string(cluster.Provider) + cluster.NodeTypes[0].Queue; strings.Contains(got, "ml") {
			t.Errorf("%s is in\n%s", label, got)
		}
	}
}
