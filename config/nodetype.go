package config

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/podscale/podscale/internal/form"
	"github.com/podscale/podscale/provider"
)

// typePath returns the path of a key in a node type, or of the type itself.
func typePath(name string, keys ...string) []string { return append([]string{typesKey, name}, keys...) }

// readNodeType validates a node type. clusterMax and clusterIdle are the top-level values that it inherits.
func (r *reader) readNodeType(name string, given form.NodeType, clusterMax *int, clusterIdle time.Duration) NodeType {
	t := NodeType{
		Name:       name,
		MinWorkers: given.MinWorkers,
		Priority:   given.Priority,
		Hosts:      valueOr(given.Hosts, 1),
		Resources:  given.Resources,
		Labels:     given.Labels,
		Queue:      given.Queue,
	}
	timeout := func(key string, minutes *float64, fallback time.Duration) time.Duration {
		return r.readMinutes(typePath(name, key), minutes, fallback)
	}
	t.IdleTimeout = timeout("idle_timeout_minutes", given.IdleMinutes, clusterIdle)
	t.ScheduleTimeout = timeout("schedule_timeout_minutes", given.ScheduleMinutes, defaultScheduleMinutes*time.Minute)
	t.StartTimeout = timeout("start_timeout_minutes", given.StartMinutes, defaultStartMinutes*time.Minute)
	t.NodeConfig = r.marshal(typePath(name, "node_config"), given.NodeConfig)

	r.checkName(typePath(name), name)
	r.checkAtLeast(typePath(name, "min_workers"), float64(t.MinWorkers), 0)
	r.checkAtLeast(typePath(name, "max_workers"), float64(valueOr(given.MaxWorkers, 0)), 0)
	r.checkAtLeast(typePath(name, "hosts"), float64(t.Hosts), 1)
	if t.StartTimeout == 0 {
		r.fail(typePath(name, "start_timeout_minutes"), "must be above 0, or no node would have time to start")
	}
	if t.Queue != "" && len(validation.IsDNS1123Subdomain(t.Queue))+len(validation.IsValidLabelValue(t.Queue)) > 0 {
		r.fail(typePath(name, "queue"), "%q is not a queue's name, which has up to 63 lower-case letters, digits, "+
			"'-' and '.'", t.Queue)
	}
	for resource, amount := range t.Resources {
		r.checkAtLeast(typePath(name, "resources", resource), amount, 0)
		r.checkBytes(typePath(name, "resources", resource), amount)
	}

	if name == r.HeadType {
		t.MinWorkers = 0
		if t.Hosts > 1 {
			r.fail(typePath(name, "hosts"), "the head is one node")
		}
		return t
	}
	t.MaxWorkers = valueOr(given.MaxWorkers, r.inheritedMaxWorkers(t, clusterMax))
	r.checkWorkerLimits(t)
	return t
}

// checkBytes warns of a resource that counts bytes, and is so small that it must have been meant in another unit.
func (r *reader) checkBytes(path []string, amount float64) {
	const leastBytes = 1 << 20
	name := path[len(path)-1]
	if (name == "memory" || name == "object_store_memory") && amount > 0 && amount < leastBytes {
		r.warn(path, "means %v bytes; write the whole number of bytes, such as 4000000000", amount)
	}
}

// workerLimit returns how many workers of a type fit within the limit on a cluster's nodes.
func workerLimit(t NodeType) int { return provider.MaxNodes / max(t.Hosts, 1) }

// inheritedMaxWorkers returns the maximum of a type that sets none. That is the cluster's max_workers or its default,
// raised to the type's minimum, and capped by the limit on nodes.
func (r *reader) inheritedMaxWorkers(t NodeType, clusterMax *int) int {
	fallback := defaultMaxWorkers
	if r.Framework == None {
		fallback = workerLimit(t)
	}
	return min(max(valueOr(clusterMax, fallback), t.MinWorkers), workerLimit(t))
}

func (r *reader) checkWorkerLimits(t NodeType) {
	switch limit := workerLimit(t); {
	case max(t.MaxWorkers, t.MinWorkers) > limit || limit == 0:
		r.fail(typePath(t.Name, "max_workers"), "is past the limit of %d nodes in a cluster", provider.MaxNodes)
	case t.MinWorkers > t.MaxWorkers && t.MaxWorkers >= 0:
		r.fail(typePath(t.Name, "min_workers"), "%d is above this type's max_workers of %d", t.MinWorkers, t.MaxWorkers)
	case r.LaunchRate != nil && r.LaunchRate.Count > 0 && t.Hosts > r.LaunchRate.Count:
		r.fail(typePath(t.Name, "hosts"), "a slice of %d hosts can never start within launch_rate.count of %d",
			t.Hosts, r.LaunchRate.Count)
	}
}

// readCommands sets a type's setup commands, in the order in which Ray's launcher runs them, and its start commands.
func (r *reader) readCommands(t *NodeType, f form.File) {
	given := f.NodeTypes[t.Name]
	initialization := f.Initialization
	if given.Initialization != nil {
		initialization = given.Initialization
	}
	roleSetup := f.WorkerSetup
	if given.WorkerSetup != nil {
		roleSetup = given.WorkerSetup
	}
	startKey := "worker_start_ray_commands"
	t.StartCommands = f.WorkerStart
	if t.Name == r.HeadType {
		roleSetup = f.HeadSetup
		startKey = "head_start_ray_commands"
		t.StartCommands = f.HeadStart
	}
	t.SetupCommands = slices.Concat(initialization, f.Setup, roleSetup)
	t.StartFlags = given.StartFlags

	if len(t.StartCommands) > 0 && r.Framework != Ray {
		r.fail([]string{startKey}, "is for framework ray")
	}
	if len(t.StartFlags) > 0 && (len(t.StartCommands) > 0 || r.Framework == None) {
		r.fail(typePath(t.Name, "start_flags"), "is for the command that podscale starts, and here it starts none")
	}
}
