package soak

import (
	_ "embed"

	"github.com/podscale/podscale/test/sandbox"
)

var (
	//go:embed dask_load.py
	daskLoad string
	//go:embed ray_load.py
	rayLoad string
)

// scenario is a cluster file with its maximums by node type. The maximum under "" is the whole cluster's.
type scenario struct {
	file     string
	maximums map[string]int
	// final is the size that is requested after the storm.
	final map[string]int
	// load is the Python script that submits tasks, if the cluster has a framework.
	load string
}

var plainPods = scenario{
	maximums: map[string]int{"": 24, "a": 12, "b": 16},
	final:    map[string]int{"a": 7, "b": 11},
	file: `{cluster_name: soak, framework: none, max_workers: 24, idle_timeout_minutes: 0, available_node_types: {
		a: {max_workers: 12, node_config: {image: busybox, cpu: 1}},
		b: {max_workers: 16, node_config: {image: busybox, cpu: 2}}}}`,
}

// In realDask, type a runs Dask's workers. The pods of type b are never scheduled, so they cost the machine nothing.
var realDask = scenario{
	maximums: map[string]int{"": 12, "a": 3, "b": 10},
	final:    map[string]int{"a": 1, "b": 4},
	load:     daskLoad,
	file: `{cluster_name: soak, framework: dask, max_workers: 12, idle_timeout_minutes: 0.01, head_node_type: head,
		available_node_types: {
			head: {node_config: &dask {image: "` + sandbox.DaskImage + `"}},
			a: {max_workers: 3, resources: {work: 1}, node_config: *dask},
			b: {max_workers: 10, schedule_timeout_minutes: 60,
				node_config: {spec: {schedulerName: nobody, containers: [{image: x}]}}}}}`,
}

// realRay is like realDask. Its pods have a limit on memory, since Ray sizes its object store by that.
var realRay = scenario{
	maximums: map[string]int{"": 12, "a": 2, "b": 10},
	final:    map[string]int{"a": 1, "b": 4},
	load:     rayLoad,
	file: `{cluster_name: soak, framework: ray, max_workers: 12, idle_timeout_minutes: 0.01, head_node_type: head,
		available_node_types: {
			head: {resources: {CPU: 0}, node_config: &ray {image: "` + sandbox.RayImage + `",
				memory: 3Gi, requests: {cpu: 10m, memory: 64Mi}}},
			a: {max_workers: 2, resources: {CPU: 1, work: 1}, node_config: *ray},
			b: {max_workers: 10, schedule_timeout_minutes: 60,
				node_config: {spec: {schedulerName: nobody, containers: [{image: x}]}}}}}`,
}
