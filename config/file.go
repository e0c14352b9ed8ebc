package config

import (
	"cmp"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/form"
	"github.com/podscale/podscale/provider"
)

const (
	maxNodeTypes = 256
	// defaultMaxWorkers is Ray's default for max_workers. It does not apply to framework none, where no framework
	// reports demand and a cluster grows only when asked to.
	defaultMaxWorkers = 2

	minAbandonTimeout = 6 * time.Second

	defaultIdleMinutes     = 5
	defaultScheduleMinutes = 2
	defaultStartMinutes    = 20
)

// read validates r.root and fills in the cluster's fields. If name is not empty, it overrides cluster_name.
func (r *reader) read(name string) {
	var f form.File
	r.checkTokenSwitch()
	r.decode(r.root, &f)
	r.Name = cmp.Or(name, f.Name, r.jobCluster())
	r.HeadType = f.HeadType
	r.UpscalingSpeed = f.UpscalingSpeed
	r.AutoscalerImage = f.AutoscalerImage
	r.checkName([]string{"cluster_name"}, r.Name)
	r.readFramework(cmp.Or(f.Framework, string(Ray)))
	r.checkAtLeast([]string{"upscaling_speed"}, valueOr(f.UpscalingSpeed, 0), 0)
	r.readSetupShell(cmp.Or(f.SetupShell, "separate"))
	r.readLaunchRate(f.LaunchRate)
	r.readAbandonTimeout(f.AbandonMinutes)
	r.readShutdown(f)
	r.readPrices(f)
	r.ProviderType = cmp.Or(document.Text(f.Provider, "type"), "kubernetes")
	r.Provider = r.marshal([]string{"provider"}, f.Provider)
	r.readJob(f.Job)
	r.checkNoEmptySwitch()
	r.readSecurity(f.Security)
	r.readFaultTolerance(f.FaultTolerance)
	r.readServe(f.Serve)
	if r.jobCluster() != "" {
		return
	}

	idle := r.readMinutes([]string{"idle_timeout_minutes"}, f.IdleMinutes, defaultIdleMinutes*time.Minute)
	if len(f.NodeTypes) > maxNodeTypes {
		r.fail([]string{typesKey}, "%d node types are past the limit of %d", len(f.NodeTypes), maxNodeTypes)
		return
	}
	for key := range document.Entries(document.Get(r.root, typesKey)) {
		t := r.readNodeType(key.Value, f.NodeTypes[key.Value], f.MaxWorkers, idle)
		r.readCommands(&t, f)
		r.readCostKeys(&t, f.NodeTypes[key.Value])
		r.NodeTypes = append(r.NodeTypes, t)
	}
	r.readFileMounts(f)
	r.checkHead()
	r.readMaxWorkers(f.MaxWorkers)
}

// decode fills target from the node at a path, records the mistakes, and reports whether there were none.
func (r *reader) decode(node *yaml.Node, target any, path ...string) bool {
	problems := document.Decode(node, target, path...)
	for _, problem := range problems {
		origin := r.origins.Locate(r.root, problem.Path)
		problem.Path = origin.Path
		if problem.Line == 0 { // The value was computed from one that the user wrote.
			problem.Line, problem.Column = origin.Line, origin.Column
		}
		r.addProblems(problem)
	}
	return len(problems) == 0
}

func (r *reader) readFramework(name string) {
	r.Framework = Framework(name)
	known := []string{string(Ray), string(Dask), string(None)}
	if !slices.Contains(known, name) {
		r.fail([]string{"framework"}, "unknown framework %q%s", name, document.Suggest(name, known))
	}
}

func (r *reader) readSetupShell(value string) {
	r.SharedShell = value == "shared"
	known := []string{"separate", "shared"}
	if !slices.Contains(known, value) {
		r.fail([]string{"setup_shell"}, "unknown value %q%s", value, document.Suggest(value, known))
	}
}

func (r *reader) readLaunchRate(rate *form.LaunchRate) {
	if rate == nil {
		return
	}
	r.LaunchRate = &LaunchRate{Count: rate.Count, Per: time.Duration(rate.Seconds * float64(time.Second))}
	if rate.Count < 1 || rate.Seconds <= 0 || rate.Seconds > 1e6 {
		r.fail([]string{"launch_rate"}, "needs a count and seconds above 0, such as {count: 10, seconds: 5}")
	}
}

func (r *reader) readAbandonTimeout(minutes *float64) {
	if minutes == nil {
		return
	}
	path := []string{"abandon_timeout_minutes"}
	r.AbandonTimeout = r.readMinutes(path, minutes, 0)
	switch {
	case r.Framework != Dask:
		r.fail(path, "is for framework dask")
	case r.AbandonTimeout < minAbandonTimeout:
		r.fail(path, "must be at least %v seconds, or the cluster would end between two calls of its autoscaler",
			minAbandonTimeout.Seconds())
	}
}

func (r *reader) checkHead() {
	var names []string
	for _, t := range r.NodeTypes {
		names = append(names, t.Name)
	}
	switch {
	case len(names) == 0 && document.Get(r.root, "provider", "object") != nil:
		// The node types will come from the object; see WithTypesOf.
	case len(names) == 0:
		r.fail([]string{typesKey}, "missing; a cluster needs a node type (`podscale init` writes a starter)")
	case r.HeadType == "" && (r.Framework == Ray || r.Framework == Dask):
		hint := document.Suggest("", names)
		r.fail([]string{"head_node_type"}, "missing; a %s cluster needs a head%s", r.Framework, hint)
	case r.HeadType != "" && !slices.Contains(names, r.HeadType):
		hint := document.Suggest(r.HeadType, names)
		r.fail([]string{"head_node_type"}, "there is no node type %q%s", r.HeadType, hint)
	}
}

// readMaxWorkers sets the cluster's max_workers. The default is the sum of the node types' maximums.
func (r *reader) readMaxWorkers(given *int) {
	var totalMin, totalMax int
	for _, t := range r.NodeTypes {
		totalMin += t.MinWorkers
		totalMax += t.MaxWorkers
	}
	r.MaxWorkers = valueOr(given, min(totalMax, provider.MaxNodes))
	path := []string{"max_workers"}
	switch {
	case r.MaxWorkers < 0:
		r.checkAtLeast(path, float64(r.MaxWorkers), 0)
	case r.MaxWorkers > provider.MaxNodes:
		r.fail(path, "%d is past the limit of %d nodes in a cluster", r.MaxWorkers, provider.MaxNodes)
	case totalMin > r.MaxWorkers && (given != nil || totalMin > provider.MaxNodes):
		r.fail(path, "%d is below the %d that the types' min_workers add up to", r.MaxWorkers, totalMin)
	}
}

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}
