package config

import (
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
)

const serveKey = "serve"

// Serve is the config of Ray Serve that a cluster keeps applied.
type Serve struct {
	// Config is the whole value of the serve key, as JSON.
	Config []byte
	// Applications has the names of the applications, in the file's order.
	Applications []string
	// HTTPPort is the port of Serve's proxies. GRPCPort is 0 unless they serve gRPC too.
	HTTPPort, GRPCPort int
	// ProxyOptions is the part of Config that Serve reads only when it starts, as JSON.
	ProxyOptions string
}

// serveKeys are the top-level keys of Serve's config in Ray 2.54.
var serveKeys = []string{
	"applications", "proxy_location", "http_options", "grpc_options", "logging_config", "target_capacity",
}

// readServe checks what podscale itself depends on, and the usual mistakes. Ray checks the rest, when the
// config is applied.
func (r *reader) readServe(node *yaml.Node) {
	switch {
	case document.Key(r.root, serveKey) == nil:
		return
	case r.Framework != Ray:
		r.fail([]string{serveKey}, "is for framework ray")
		return
	}
	r.warnOfUnknownServeKeys(node, []string{serveKey}, serveKeys)
	serve := &Serve{Applications: r.readApplications(node), HTTPPort: r.readProxyPort(node, "http_options", 8000)}
	if len(document.Items(document.Get(node, "grpc_options", "grpc_servicer_functions"))) > 0 {
		serve.GRPCPort = r.readProxyPort(node, "grpc_options", 9000)
	}
	host := document.Text(node, "http_options", "host")
	if host == "127.0.0.1" || host == "localhost" || host == "::1" {
		r.fail([]string{serveKey, "http_options", "host"},
			"the Service cannot reach a proxy on %s; leave this out", host)
	}
	if document.Text(node, "proxy_location") == "Disabled" {
		r.fail([]string{serveKey, "proxy_location"}, "with no proxy, nothing could answer behind the Service")
	}
	plain, _ := document.Plain(node).(map[string]any)
	var err error
	serve.Config, err = json.Marshal(plain)
	if err != nil {
		r.fail([]string{serveKey}, "cannot be sent to Ray as JSON: %v", err)
	}
	options, _ := json.Marshal([]any{plain["proxy_location"], plain["http_options"], plain["grpc_options"]})
	serve.ProxyOptions = string(options)
	r.Serve = serve
}

func (r *reader) readProxyPort(serve *yaml.Node, options string, fallback int) int {
	port, path := fallback, []string{serveKey, options, "port"}
	if node := document.Get(serve, options, "port"); node != nil && r.decode(node, &port, path...) && !isPort(port) {
		r.fail(path, "%d is not a port", port)
	}
	return port
}
