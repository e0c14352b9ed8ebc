package ray

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/framework/ray/gcs"
)

// configOf converts a cluster's capacity to the config by which Ray Data sizes a shuffle, and Ray Train refuses a job
// that could never fit. Ray counts hosts, not slices.
func configOf(capacity framework.Capacity, raylets []*gcs.Raylet) *gcs.ClusterConfig {
	config := &gcs.ClusterConfig{MaxResources: map[string]uint64{}}
	groups := map[string]*gcs.NodeGroup{}
	for _, t := range capacity.Types {
		group := &gcs.NodeGroup{Name: t.Name, Resources: map[string]uint64{}, MinCount: 1, MaxCount: 1}
		if !t.Head {
			group.MinCount = uint32(min(t.Min, capacity.MaxWorkers) * t.Hosts)
			group.MaxCount = int32(min(t.Max, capacity.MaxWorkers) * t.Hosts)
		}
		for name, amount := range t.Resources {
			if amount > 0 {
				group.Resources[name] = uint64(amount)
			}
		}
		groups[t.Name] = group
		config.Groups = append(config.Groups, group)
	}
	addDetected(groups, capacity, raylets)
	for _, group := range config.Groups {
		for name := range group.Resources {
			config.MaxResources[name] = mostOf(name, groups, capacity)
		}
	}
	return config
}

// addDetected adds the resources that the running nodes of a type have, and that the file does not give it, such as
// the model of a GPU. Ray Train would otherwise refuse a job that asks for one of them.
func addDetected(groups map[string]*gcs.NodeGroup, capacity framework.Capacity, raylets []*gcs.Raylet) {
	stated := map[string]map[string]float64{}
	for _, t := range capacity.Types {
		stated[t.Name] = t.Resources
	}
	for _, raylet := range raylets {
		group := groups[raylet.NodeType]
		if group == nil || raylet.Status == gcs.Raylet_DEAD {
			continue
		}
		for name, amount := range raylet.Total {
			_, isStated := stated[group.Name][name]
			if isStated || uint64(amount) <= group.Resources[name] || strings.HasPrefix(name, "node:") {
				continue
			}
			if !strings.Contains(name, "_group_") || !insideGroup.MatchString(name) {
				group.Resources[name] = uint64(amount)
			}
		}
	}
}

// mostOf returns the most that the cluster can have of a resource: the head's, and that of the workers that have the
// most of it, up to the cluster's own maximum.
func mostOf(resource string, groups map[string]*gcs.NodeGroup, capacity framework.Capacity) uint64 {
	var total uint64
	workersByAmount := map[uint64]int{}
	for _, t := range capacity.Types {
		switch amount := groups[t.Name].Resources[resource]; {
		case t.Head:
			total += amount
		case resource == t.SliceResource:
			workersByAmount[amount] += t.Max
		default:
			workersByAmount[amount*uint64(t.Hosts)] += t.Max
		}
	}
	room := capacity.MaxWorkers
	largestFirst := func(a, b uint64) int { return cmp.Compare(b, a) }
	for _, amount := range slices.SortedFunc(maps.Keys(workersByAmount), largestFirst) {
		workers := min(workersByAmount[amount], room)
		total += amount * uint64(workers)
		room -= workers
	}
	return total
}
