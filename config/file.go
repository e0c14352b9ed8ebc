package config

import (
	"cmp"
	"slices"
	"time"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/form"
	"github.com/podscale/podscale/provider"
)

const (
	maxNodeTypes = 256
	// defaultMaxWorkers is Ray's. Without a framework nothing grows by itself, so there is none.
	defaultMaxWorkers = 2

	leastAbandon = 6 * time.Second

	defaultIdleMinutes     = 5
	defaultScheduleMinutes = 2
	defaultStartMinutes    = 20
)

// read fills the cluster in from its tree.
func (r *reader) read(name string) {
	var f form.File
	for _, problem := range document.Decode(r.root, &f) {
		problem.Path = r.origins.Locate(r.root, problem.Path).Path
		r.take([]document.Problem{problem})
	}
	c := r.Cluster
	c.Name, c.Framework, c.HeadType = cmp.Or(name, f.Name), Framework(cmp.Or(f.Framework, string(Ray))), f.HeadType
	c.UpscalingSpeed, c.AutoscalerImage = f.UpscalingSpeed, f.AutoscalerImage
	r.checkName([]string{"cluster_name"}, c.Name)
	if frameworks := []string{string(Ray), string(Dask), string(None)}; !slices.Contains(frameworks, string(c.Framework)) {
		r.fail([]string{"framework"}, "unknown framework %q%s", c.Framework, document.Suggest(string(c.Framework), frameworks))
	}
	r.atLeast([]string{"upscaling_speed"}, valueOr(f.UpscalingSpeed, 0), 0)
	if rate := f.LaunchRate; rate != nil {
		c.LaunchRate = &LaunchRate{Count: rate.Count, Per: time.Duration(rate.Seconds * float64(time.Second))}
		if rate.Count < 1 || rate.Seconds <= 0 || rate.Seconds > 1e6 {
			r.fail([]string{"launch_rate"}, "needs a count and seconds above 0, such as {count: 10, seconds: 5}")
		}
	}
	if path := []string{"abandon_timeout_minutes"}; f.AbandonMinutes != nil {
		if c.AbandonTimeout = r.minutes(path, f.AbandonMinutes, 0); c.Framework != Dask {
			r.fail(path, "is for framework dask")
		} else if c.AbandonTimeout < leastAbandon {
			r.fail(path, "must be at least %v seconds, or the cluster would end between two calls of its autoscaler", leastAbandon.Seconds())
		}
	}
	c.ProviderType = cmp.Or(document.Text(f.Provider, "type"), "kubernetes")
	c.Provider = r.marshal([]string{"provider"}, f.Provider)

	idle := r.minutes([]string{"idle_timeout_minutes"}, f.IdleMinutes, defaultIdleMinutes*time.Minute)
	if len(f.NodeTypes) > maxNodeTypes {
		r.fail([]string{typesKey}, "%d node types are past the limit of %d", len(f.NodeTypes), maxNodeTypes)
		return
	}
	for key := range document.Entries(document.Get(r.root, typesKey)) {
		t := r.nodeType(key.Value, f.NodeTypes[key.Value], f.MaxWorkers, idle)
		r.commands(&t, f)
		c.NodeTypes = append(c.NodeTypes, t)
	}
	r.fileMounts(f)
	r.checkHead()
	r.limitWorkers(f.MaxWorkers)
}

func (r *reader) nodeType(name string, t form.NodeType, clusterMax *int, idle time.Duration) NodeType {
	at := func(keys ...string) []string { return append([]string{typesKey, name}, keys...) }
	result := NodeType{
		Name: name, MinWorkers: t.MinWorkers, Priority: t.Priority, Hosts: valueOr(t.Hosts, 1), Resources: t.Resources, Labels: t.Labels,
		IdleTimeout:     r.minutes(at("idle_timeout_minutes"), t.IdleMinutes, idle),
		ScheduleTimeout: r.minutes(at("schedule_timeout_minutes"), t.ScheduleMinutes, defaultScheduleMinutes*time.Minute),
		StartTimeout:    r.minutes(at("start_timeout_minutes"), t.StartMinutes, defaultStartMinutes*time.Minute),
		NodeConfig:      r.marshal(at("node_config"), t.NodeConfig),
	}
	r.checkName(at(), name)
	r.atLeast(at("min_workers"), float64(t.MinWorkers), 0)
	r.atLeast(at("max_workers"), float64(valueOr(t.MaxWorkers, 0)), 0)
	r.atLeast(at("hosts"), float64(result.Hosts), 1)
	if result.StartTimeout == 0 {
		r.fail(at("start_timeout_minutes"), "must be above 0, or no node would have time to start")
	}
	for resource, amount := range t.Resources {
		r.atLeast(at("resources", resource), amount, 0)
	}
	room := provider.MaxNodes / max(result.Hosts, 1)
	unset := room
	if r.Framework != None {
		unset = max(defaultMaxWorkers, t.MinWorkers)
	}
	result.MaxWorkers = valueOr(t.MaxWorkers, min(room, max(valueOr(clusterMax, unset), t.MinWorkers)))
	switch {
	case name == r.HeadType:
		if result.MinWorkers, result.MaxWorkers = 0, 0; result.Hosts > 1 {
			r.fail(at("hosts"), "the head is one node")
		}
	case max(result.MaxWorkers, t.MinWorkers) > room || room == 0:
		r.fail(at("max_workers"), "is past the limit of %d nodes in a cluster", provider.MaxNodes)
	case t.MinWorkers > result.MaxWorkers && result.MaxWorkers >= 0:
		r.fail(at("min_workers"), "%d is above this type's max_workers of %d", t.MinWorkers, result.MaxWorkers)
	case r.LaunchRate != nil && r.LaunchRate.Count > 0 && result.Hosts > r.LaunchRate.Count:
		r.fail(at("hosts"), "a slice of %d hosts can never start within launch_rate.count of %d", result.Hosts, r.LaunchRate.Count)
	}
	return result
}

// commands gathers a type's commands in the order in which Ray runs them.
func (r *reader) commands(t *NodeType, f form.File) {
	own := f.NodeTypes[t.Name]
	first, last, start, startKey := f.Initialization, f.WorkerSetup, f.WorkerStart, "worker_start_ray_commands"
	if own.Initialization != nil {
		first = own.Initialization
	}
	if t.Name == r.HeadType {
		last, start, startKey = f.HeadSetup, f.HeadStart, "head_start_ray_commands"
	} else if own.WorkerSetup != nil {
		last = own.WorkerSetup
	}
	t.SetupCommands, t.StartCommands, t.StartFlags = slices.Concat(first, f.Setup, last), start, own.StartFlags
	if len(start) > 0 && r.Framework != Ray {
		r.fail([]string{startKey}, "is for framework ray")
	}
	if len(t.StartFlags) > 0 && (len(start) > 0 || r.Framework == None) {
		r.fail([]string{typesKey, t.Name, "start_flags"}, "is for the command that podscale starts, and here it starts none")
	}
}

func (r *reader) checkHead() {
	var names []string
	for _, t := range r.NodeTypes {
		names = append(names, t.Name)
	}
	switch {
	case len(names) == 0 && document.Get(r.root, "provider", "object") != nil: // see WithTypesOf
	case len(names) == 0:
		r.fail([]string{typesKey}, "missing; a cluster needs a node type (`podscale init` writes a starter)")
	case r.HeadType == "" && (r.Framework == Ray || r.Framework == Dask):
		r.fail([]string{"head_node_type"}, "missing; a %s cluster needs a head%s", r.Framework, document.Suggest("", names))
	case r.HeadType != "" && !slices.Contains(names, r.HeadType):
		r.fail([]string{"head_node_type"}, "there is no node type %q%s", r.HeadType, document.Suggest(r.HeadType, names))
	}
}

func (r *reader) limitWorkers(given *int) {
	least, most := 0, 0
	for _, t := range r.NodeTypes {
		least, most = least+t.MinWorkers, most+t.MaxWorkers
	}
	r.MaxWorkers = valueOr(given, min(most, provider.MaxNodes))
	switch path := []string{"max_workers"}; {
	case r.MaxWorkers < 0:
		r.atLeast(path, float64(r.MaxWorkers), 0)
	case r.MaxWorkers > provider.MaxNodes:
		r.fail(path, "%d is past the limit of %d nodes in a cluster", r.MaxWorkers, provider.MaxNodes)
	case least > r.MaxWorkers && (given != nil || least > provider.MaxNodes):
		r.fail(path, "%d is below the %d that the types' min_workers add up to", r.MaxWorkers, least)
	}
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
