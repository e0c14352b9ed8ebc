package config

import (
	"math"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/config/internal/importer"
	doc "github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/internal/shell"
)

const (
	// Ray's own values launch 5 nodes a call, 10 at once and one type's worth every 5 seconds.
	rayLaunchSettings = "export AUTOSCALER_MAX_LAUNCH_BATCH=1000 AUTOSCALER_MAX_CONCURRENT_LAUNCHES=4000 AUTOSCALER_UPDATE_INTERVAL_S=1; "
	rayUpscalingSpeed = 1000

	rayHeadStart   = "ray start --head --port=6379 --dashboard-host=0.0.0.0"
	rayWorkerStart = `ray start --address="$RAY_HEAD_IP":`
)

// RayOptions adjusts [Cluster.ForRay]. Ray's commands have no flags for these, so they go into the file, and win over its own.
type RayOptions struct{ Namespace, Context, Kubeconfig string }

// rayWriter is a cluster on its way to Ray's own form.
type rayWriter struct {
	*Cluster
	out      *yaml.Node
	warnings Problems
}

// ForRay returns the file as Ray's own launcher takes it, with the Python package as its provider,
// and a warning for each key that is translated or has no effect there.
func (c *Cluster) ForRay(options RayOptions) ([]byte, []Problem, error) {
	switch {
	case c.Framework != Ray:
		return nil, nil, Problems{c.Problem([]string{"framework"}, "Ray's launcher cannot run a cluster of framework %s", c.Framework)}
	case c.ProviderType != "kubernetes":
		return nil, nil, Problems{c.Problem([]string{"provider", "type"}, "under Ray's launcher the provider can only be kubernetes")}
	case len(c.NodeTypes) == 0:
		return nil, nil, Problems{c.Problem([]string{typesKey}, "missing; Ray's launcher cannot take them from an object")}
	}
	again := &reader{Cluster: &Cluster{Path: c.Path, Text: c.Text}}
	again.take(again.parse(importer.Options{Name: c.Name, ForRay: true}))
	w := &rayWriter{Cluster: c, out: c.portable(again.root), warnings: again.Warnings}
	w.topLevel()
	w.provider(options)
	w.startCommands()
	for _, t := range c.NodeTypes {
		w.nodeType(t)
	}
	quoteAmbiguous(w.out)
	text, err := doc.Marshal(w.out)
	return text, w.warnings.Warnings(), err
}

func (w *rayWriter) warn(path []string, message string) {
	warning := w.Problem(path, "%s", message)
	warning.Warning = true
	w.warnings = append(w.warnings, warning)
}

// drop removes keys under a path that Ray's autoscaler has nothing like.
func (w *rayWriter) drop(path []string, keys ...string) {
	for _, key := range keys {
		if _, value := doc.Take(doc.Get(w.out, path...), key); !doc.IsNull(value) {
			w.warn(append(slices.Clone(path), key), "has no effect under Ray's own autoscaler")
		}
	}
}

// setTexts writes a list as Ray's schema wants it: there, and of strings.
func setTexts(node *yaml.Node, key string, texts []string) {
	doc.Set(node, key, append([]string{}, texts...))
}

// topLevel spells out the defaults too, since Ray has none for an external provider.
func (w *rayWriter) topLevel() {
	doc.Take(w.out, "framework")
	w.drop(nil, "launch_rate", "autoscaler_image")
	most := w.MaxWorkers
	for _, t := range w.NodeTypes {
		most += min(t.MaxWorkers, w.MaxWorkers) * (t.Hosts - 1)
	}
	idle, given := doc.Number(doc.Get(w.out, "idle_timeout_minutes"))
	if !given {
		idle = defaultIdleMinutes
	}
	doc.Set(w.out, "head_node_type", w.HeadType)
	doc.Set(w.out, "max_workers", most)
	doc.Set(w.out, "idle_timeout_minutes", idle)
	doc.Set(w.out, "upscaling_speed", valueOr(w.UpscalingSpeed, rayUpscalingSpeed))
	if valueOr(w.UpscalingSpeed, rayUpscalingSpeed) < rayUpscalingSpeed {
		w.warn([]string{"upscaling_speed"}, "is kept, and makes Ray launch in small steps; set it to 1000 to lift that")
	}
	for _, key := range []string{"cluster_synced_files", "rsync_exclude", "rsync_filter", "initialization_commands", "setup_commands", "head_setup_commands", "worker_setup_commands"} {
		setTexts(w.out, key, doc.Strings(doc.Get(w.out, key)))
	}
	mounts := doc.Map()
	for remote, local := range doc.Entries(doc.Get(w.out, "file_mounts")) {
		path := remote.Value
		if !filepath.IsAbs(path) && !strings.HasPrefix(path, "~") {
			path = "~/" + path
		}
		doc.Set(mounts, path, local.Value)
	}
	doc.Set(w.out, "file_mounts", mounts)
}

func (w *rayWriter) provider(options RayOptions) {
	w.drop([]string{"provider"}, "object")
	_, old := doc.Take(w.out, "provider")
	block := doc.Map("type", "external", "module", importer.RayModule, "use_internal_ips", true)
	for key, value := range doc.Entries(old) {
		if doc.Get(block, key.Value) == nil && !doc.IsNull(value) {
			doc.Set(block, key.Value, value)
		}
	}
	w.out.Content = slices.Insert(w.out.Content, 2, doc.Map("provider", block).Content...)
	if before := doc.Text(block, "namespace"); before != "" && options.Namespace != "" {
		moveNamespace(w.out, before, options.Namespace)
	}
	if options.Kubeconfig != "" && !strings.HasPrefix(options.Kubeconfig, "~") {
		options.Kubeconfig, _ = filepath.Abs(options.Kubeconfig)
	}
	for _, pair := range [][2]string{{"namespace", options.Namespace}, {"context", options.Context}, {"kubeconfig", options.Kubeconfig}} {
		if pair[1] != "" {
			doc.Set(block, pair[0], pair[1])
		}
	}
}

var legalNamespace = regexp.MustCompile(`^[a-z0-9-]+$`)

// moveNamespace does in the file what -n does as it is read.
func moveNamespace(node *yaml.Node, from, to string) {
	if doc.Text(node, "namespace") == from {
		doc.Set(node, "namespace", to)
	}
	if !legalNamespace.MatchString(from) && strings.Contains(doc.Text(node, "serviceAccountName"), from) {
		doc.Take(node, "serviceAccountName") // it is named after a placeholder
	}
	for _, child := range node.Content {
		moveNamespace(child, from, to)
	}
}

func (w *rayWriter) startCommands() {
	head, workers := doc.Strings(doc.Get(w.out, "head_start_ray_commands")), doc.Strings(doc.Get(w.out, "worker_start_ray_commands"))
	const prologue = "ulimit -n 65536 2>/dev/null; "
	var choices string
	for _, t := range w.NodeTypes {
		var flags string
		for _, flag := range t.StartFlags {
			flags += " " + shell.Word(flag)
		}
		if t.Name == w.HeadType && len(head) == 0 {
			head = []string{"ray stop", prologue + rayHeadStart + flags}
		} else if flags != "" {
			choices += shell.Word(t.Name) + ") set --" + flags + " ;; "
		}
	}
	if len(workers) == 0 {
		start := prologue + rayWorkerStart + importer.RayPort(head)
		if choices != "" { // Ray has one command for all types
			start = `case "$PODSCALE_NODE_TYPE" in ` + choices + "esac; " + start + ` "$@"`
		}
		workers = []string{"ray stop", start}
	}
	for i := range head {
		if started, isStart := importer.WithRaysAutoscaler(head[i]); isStart && !strings.Contains(started, "AUTOSCALER_MAX_") {
			head[i] = rayLaunchSettings + started
		} else {
			head[i] = started
		}
	}
	setTexts(w.out, "head_start_ray_commands", head)
	setTexts(w.out, "worker_start_ray_commands", workers)
}

func (w *rayWriter) nodeType(t NodeType) {
	path := []string{typesKey, t.Name}
	w.drop(path, "priority", "schedule_timeout_minutes", "start_timeout_minutes")
	if t.Hosts > 1 {
		w.warn(append(path, "hosts"), "translated: Ray's own autoscaler takes each host for a worker, so the limits count hosts")
	}
	resources := map[string]int64{}
	for name, amount := range t.Resources {
		resources[name] = int64(math.Ceil(amount))
	}
	old, out := doc.Get(w.out, path...), doc.Map("min_workers", t.MinWorkers*t.Hosts, "max_workers", t.MaxWorkers*t.Hosts, "resources", resources)
	if len(t.Labels) > 0 {
		doc.Set(out, "labels", t.Labels)
	}
	if !doc.IsNull(doc.Get(old, "idle_timeout_minutes")) {
		doc.Set(out, "idle_timeout_s", t.IdleTimeout.Seconds())
	}
	if !doc.IsNull(doc.Get(old, "initialization_commands")) {
		setTexts(out, "initialization_commands", doc.Strings(doc.Get(old, "initialization_commands")))
	}
	if given := doc.Get(old, "worker_setup_commands"); !doc.IsNull(given) { // to Ray they replace setup_commands too
		own, common := doc.Strings(given), doc.Strings(doc.Get(w.out, "setup_commands"))
		if len(own) < len(common) || !slices.Equal(own[:len(common)], common) {
			own = append(common, own...)
		}
		setTexts(out, "worker_setup_commands", own)
	}
	doc.Set(out, "node_config", doc.Get(old, "node_config"))
	types := doc.Get(w.out, typesKey)
	doc.Set(types, t.Name, out).Tag = "!!str"
}

var (
	// plainInPython matches what Python's YAML 1.1 and then JSON would give back as it was typed.
	plainInPython   = regexp.MustCompile(`^(-?\d+|-?(0|[1-9]\d*)\.\d{0,3}[1-9]|true|false)$`)
	notTextInYAML11 = regexp.MustCompile(`(?i)^([-+.]?\d[-+\d_.:a-fxtz ]*|[-+]?\.(inf|nan)|yes|no|on|off|true|false|=)$`)
)

// quoteAmbiguous keeps a value such as 1.10, 12:30 or `on` as it was typed. Ray would make a number or a truth of it.
func quoteAmbiguous(root *yaml.Node) {
	var quote func(node *yaml.Node)
	quote = func(node *yaml.Node) {
		if node.Kind == yaml.ScalarNode && node.Style == 0 && notTextInYAML11.MatchString(node.Value) && !plainInPython.MatchString(node.Value) {
			node.Tag, node.Style = "!!str", yaml.DoubleQuotedStyle
		}
		for _, child := range node.Content {
			quote(child)
		}
	}
	quote(doc.Get(root, "provider"))
	for _, t := range doc.Entries(doc.Get(root, typesKey)) {
		quote(doc.Get(t, "node_config"))
	}
}
