package config

import (
	"cmp"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

const (
	maxNodeTypes = 256
	// defaultMaxWorkers is Ray's. Without a framework nothing grows by itself, so there is none.
	defaultMaxWorkers = 2

	defaultIdleMinutes     = 5
	defaultScheduleMinutes = 2
	defaultStartMinutes    = 20
)

// file is the form of a cluster file. The JSON Schema is made from it.
type file struct {
	Name            string              `json:"cluster_name" doc:"The cluster's name in its namespace."`
	Framework       string              `json:"framework" doc:"What runs on the nodes. Default: ray." enum:"ray,dask,none"`
	MaxWorkers      *int                `json:"max_workers" doc:"The most workers of all types together."`
	IdleMinutes     *float64            `json:"idle_timeout_minutes" doc:"How long a worker may be idle. Default: 5."`
	UpscalingSpeed  *float64            `json:"upscaling_speed" doc:"Pending workers of a type, as a multiple of its running ones. Default: no limit."`
	LaunchRate      *launchRate         `json:"launch_rate" doc:"The most nodes to create in a span of time."`
	AutoscalerImage string              `json:"autoscaler_image" doc:"The image for up -d."`
	Provider        *yaml.Node          `json:"provider" doc:"Where the cluster runs."`
	HeadType        string              `json:"head_node_type" doc:"The node type of the head."`
	NodeTypes       map[string]nodeType `json:"available_node_types" doc:"The kinds of node, by name."`
}

type launchRate struct {
	Count   int     `json:"count"`
	Seconds float64 `json:"seconds"`
}

type nodeType struct {
	MinWorkers      int                `json:"min_workers" doc:"Workers that always run. Default: 0."`
	MaxWorkers      *int               `json:"max_workers" doc:"The most workers of this type. Default: the cluster's."`
	Priority        int                `json:"priority" doc:"Among types that fit, the highest is tried first."`
	Hosts           *int               `json:"hosts" doc:"Nodes that come and go together as one worker. Default: 1."`
	Resources       map[string]float64 `json:"resources" doc:"Resources beside, or instead of, those of the pod."`
	Labels          map[string]string  `json:"labels" doc:"Labels for Ray's label selectors."`
	IdleMinutes     *float64           `json:"idle_timeout_minutes" doc:"How long a worker may be idle. Default: the cluster's."`
	ScheduleMinutes *float64           `json:"schedule_timeout_minutes" doc:"How long a node may wait for a machine before another type is tried. Default: 2."`
	StartMinutes    *float64           `json:"start_timeout_minutes" doc:"How long a placed node may take to join. Default: 20."`
	NodeConfig      *yaml.Node         `json:"node_config" doc:"The node's pod."`
}

// read fills the cluster in from its tree.
func (r *reader) read(name string) {
	var f file
	r.take(document.Decode(r.root, &f))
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
	c.ProviderType = cmp.Or(document.Text(f.Provider, "type"), "kubernetes")
	c.Provider = r.marshal([]string{"provider"}, f.Provider)

	idle := r.minutes([]string{"idle_timeout_minutes"}, f.IdleMinutes, defaultIdleMinutes*time.Minute)
	if len(f.NodeTypes) > maxNodeTypes {
		r.fail([]string{typesKey}, "%d node types are past the limit of %d", len(f.NodeTypes), maxNodeTypes)
		return
	}
	for key := range document.Entries(document.Get(r.root, typesKey)) {
		c.NodeTypes = append(c.NodeTypes, r.nodeType(key.Value, f.NodeTypes[key.Value], f.MaxWorkers, idle))
	}
	r.checkHead()
	r.limitWorkers(f.MaxWorkers)
}

func (r *reader) nodeType(name string, t nodeType, clusterMax *int, idle time.Duration) NodeType {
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

func (r *reader) checkHead() {
	var names []string
	for _, t := range r.NodeTypes {
		names = append(names, t.Name)
	}
	switch {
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
