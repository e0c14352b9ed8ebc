package config

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
)

// These are the keys of an application and of a deployment in Ray 2.54.
var (
	applicationKeys = []string{
		"name", "route_prefix", "import_path", "runtime_env", "host", "port", "deployments", "args",
		"logging_config", "autoscaling_policy", "external_scaler_enabled",
	}
	deploymentKeys = []string{
		"name", "num_replicas", "max_ongoing_requests", "max_queued_requests", "user_config", "autoscaling_config",
		"graceful_shutdown_wait_loop_s", "graceful_shutdown_timeout_s", "health_check_period_s",
		"health_check_timeout_s", "ray_actor_options", "placement_group_bundles", "placement_group_strategy",
		"placement_group_bundle_label_selector", "max_replicas_per_node", "logging_config", "request_router_config",
	}
)

// warnOfUnknownServeKeys does not refuse, because Ray ignores a key that it does not know, and a later Ray may know it.
func (r *reader) warnOfUnknownServeKeys(node *yaml.Node, path, known []string) {
	for key := range document.Entries(node) {
		if !slices.Contains(known, key.Value) {
			r.warn(append(slices.Clone(path), key.Value),
				"is not a key that podscale knows; it is sent to Ray as it is%s", document.Suggest(key.Value, known))
		}
	}
}

// readApplications checks Serve's applications, and returns their names.
func (r *reader) readApplications(serve *yaml.Node) []string {
	applications := document.Items(document.Get(serve, "applications"))
	if len(applications) == 0 {
		r.fail([]string{serveKey, "applications"},
			"needs a list with at least one application, as `serve build` prints")
	}
	var names, routes []string
	for i, application := range applications {
		path := []string{serveKey, "applications", strconv.Itoa(i)}
		name := cmp.Or(document.Text(application, "name"), "default")
		route := "/"
		if document.Key(application, "route_prefix") != nil { // With null, the application has no route.
			route = document.Text(application, "route_prefix")
		}
		switch {
		case !strings.ContainsAny(document.Text(application, "import_path"), ":."):
			r.fail(path, "needs an import_path, such as my_module:app")
		case slices.Contains(names, name):
			r.fail(append(path, "name"), "another application is named %q too", name)
		case route != "" && !strings.HasPrefix(route, "/"):
			r.fail(append(path, "route_prefix"), "must begin with /")
		case route != "" && slices.Contains(routes, route):
			r.fail(append(path, "route_prefix"), "another application has the route %q too", route)
		}
		names = append(names, name)
		routes = append(routes, route)
		r.checkApplication(application, path)
	}
	return names
}

func (r *reader) checkApplication(application *yaml.Node, path []string) {
	below := func(keys ...string) []string { return slices.Concat(path, keys) }
	r.warnOfUnknownServeKeys(application, path, applicationKeys)
	folder := document.Text(application, "runtime_env", "working_dir")
	if folder != "" && !strings.Contains(folder, "://") {
		r.fail(below("runtime_env", "working_dir"), "Serve takes only a URL here; send a local folder with file_mounts")
	}
	for i, deployment := range document.Items(document.Get(application, "deployments")) {
		r.warnOfUnknownServeKeys(deployment, below("deployments", strconv.Itoa(i)), deploymentKeys)
		replicas := document.Get(deployment, "num_replicas")
		_, isNumber := document.Number(replicas)
		if !isNumber && !document.IsNull(replicas) && replicas.Value != "auto" {
			r.fail(below("deployments", strconv.Itoa(i), "num_replicas"), "expected a number, or auto")
		}
	}
}
