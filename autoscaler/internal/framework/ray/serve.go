package ray

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

// prepareServe has the kubelet check a worker's proxy, which reacts sooner than Serve does, and needs no autoscaler.
// The head must stay ready for its workers whatever its proxy does.
func prepareServe(start *framework.Start, cluster *config.Cluster, t config.NodeType, role provider.Role) {
	switch {
	case cluster.Serve == nil:
	case role == provider.Worker:
		start.Process.Ports = []provider.Port{{Name: "serve", Number: cluster.Serve.HTTPPort}}
		start.Process.HealthPath = "/-/healthz"
	case !hasDashboard(t):
		problem := cluster.Problem([]string{"serve"}, "needs the head's dashboard, which --include-dashboard turns off")
		start.Problems = append(start.Problems, problem)
	}
}

// newDashboardClient returns a client that reaches the head at the port of each request's URL.
func newDashboardClient(p provider.Provider, head string) *http.Client {
	dial := func(ctx context.Context, _, address string) (net.Conn, error) {
		port, _ := strconv.Atoi(address[strings.LastIndexByte(address, ':')+1:])
		return framework.Dial(ctx, p, head, port)
	}
	return &http.Client{Transport: &http.Transport{DialContext: dial}}
}

// callServe makes one call of Serve's REST API. The session has asked the GCS before, and so knows the token.
func (s *session) callServe(ctx context.Context, method string, port int, body []byte) ([]byte, error) {
	url := fmt.Sprintf("http://localhost:%d/api/serve/applications/", port)
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if token := s.auth.token.Load(); token != nil {
		request.Header.Set("Authorization", "Bearer "+*token)
	}
	response, err := s.dashboard.Do(request)
	if err != nil {
		return nil, fmt.Errorf("asking Ray's dashboard: %w", err)
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, maxReply))
	switch code := response.StatusCode; {
	case err != nil:
		return nil, fmt.Errorf("asking Ray's dashboard: %w", err)
	case code == http.StatusOK:
		return reply, nil
	case code == http.StatusBadRequest, code == http.StatusNotImplemented: // The second is an image without Serve.
		return nil, fmt.Errorf("%w: %s", framework.ErrServeRefused, strings.Join(strings.Fields(string(reply)), " "))
	case code == http.StatusNotFound:
		return nil, fmt.Errorf("%w: its dashboard has no API for Serve; the image needs ray[serve]",
			framework.ErrServeRefused)
	}
	return nil, fmt.Errorf("asking Ray's dashboard: it answered %s: %s", response.Status, errorOf(string(reply)))
}

// ApplyServe implements [framework.Server].
func (s *session) ApplyServe(ctx context.Context, port int, config []byte) error {
	_, err := s.callServe(ctx, http.MethodPut, port, config)
	return err
}

// StopServe implements [framework.Server].
func (s *session) StopServe(ctx context.Context, port int) error {
	// Only a read tells an image without Serve from a failure that may pass.
	if _, err := s.callServe(ctx, http.MethodGet, port, nil); err != nil {
		return err
	}
	_, err := s.callServe(ctx, http.MethodDelete, port, nil)
	return err
}

// serveDetails is the part of Serve's answer that podscale reads.
type serveDetails struct {
	// Proxies are listed by the id of their raylet, in hexadecimal.
	Proxies      map[string]struct{ Status string }
	Applications map[string]applicationDetails
}

type applicationDetails struct {
	Status, Message string
	Route           string `json:"route_prefix"`
	// Config is nil for an application that a program has started with serve.run.
	Config      map[string]any `json:"deployed_app_config"`
	Deployments map[string]struct {
		Status, Message string
		Wanted          int `json:"target_num_replicas"`
		Replicas        []struct{ State string }
	}
}

// ReadServe implements [framework.Server].
func (s *session) ReadServe(ctx context.Context, port int) (framework.ServeState, error) {
	reply, err := s.callServe(ctx, http.MethodGet, port, nil)
	if err != nil {
		return framework.ServeState{}, err
	}
	var details serveDetails
	if err := json.Unmarshal(reply, &details); err != nil {
		return framework.ServeState{}, fmt.Errorf("reading the answer of Ray Serve: %w", err)
	}
	nodes := map[string]string{}
	for _, raylet := range s.state.Load().GetRaylets() {
		nodes[hex.EncodeToString(raylet.Id)] = raylet.Instance
	}
	return details.state(nodes), nil
}

// state converts Serve's answer. nodes has the id of each raylet's node.
func (d serveDetails) state(nodes map[string]string) framework.ServeState {
	state := framework.ServeState{
		Applications: map[string]framework.Application{},
		Proxies:      map[string]framework.ProxyState{},
	}
	configs := map[string]any{}
	for name, details := range d.Applications {
		if details.Config != nil && details.Status != "DELETING" {
			configs[name] = details.Config
			state.Applications[name] = details.application(name)
		}
	}
	text, _ := json.Marshal(configs) // It has just been read from JSON.
	state.Mark = fmt.Sprintf("%x", sha256.Sum256(text))[:12]
	for raylet, proxy := range d.Proxies {
		switch node := nodes[raylet]; proxy.Status {
		case "HEALTHY":
			state.Proxies[node] = framework.ProxyHealthy
		case "STARTING":
			state.Proxies[node] = framework.ProxyStarting
		default:
			state.Proxies[node] = framework.ProxyLeaving
		}
	}
	return state
}

func (d applicationDetails) application(name string) framework.Application {
	app := framework.Application{Name: name, State: strings.ToLower(d.Status), Route: d.Route}
	if d.Status == "DEPLOY_FAILED" {
		app.State = framework.ApplicationFailed
	}
	hasFailed := app.State == framework.ApplicationFailed || app.State == framework.ApplicationUnhealthy
	if hasFailed {
		app.Message = errorOf(d.Message)
	}
	for _, name := range slices.Sorted(maps.Keys(d.Deployments)) {
		deployment := d.Deployments[name]
		app.Wanted += deployment.Wanted
		for _, replica := range deployment.Replicas {
			if replica.State == "RUNNING" {
				app.Replicas++
			}
		}
		// An application's own message only names the deployments that have failed.
		if hasFailed && (deployment.Status == "DEPLOY_FAILED" || deployment.Status == "UNHEALTHY") {
			app.Message = "deployment " + name + ": " + errorOf(deployment.Message)
		}
	}
	return app
}

var (
	colour = regexp.MustCompile("\x1b\\[[0-9;]*m")
	// raised matches the line of a traceback that names an exception.
	raised = regexp.MustCompile(`(?m)^[\w.]*(Error|Exception)\b.*:.*\S`)
)

// errorOf returns what a message says from its last exception on, or all of it, as one line. The status is open to
// more readers than a log is, so the source lines of a traceback stay out of it.
func errorOf(message string) string {
	message = colour.ReplaceAllString(message, "")
	if found := raised.FindAllStringIndex(message, -1); len(found) > 0 {
		message = message[found[len(found)-1][0]:]
	}
	return strings.Join(strings.Fields(message), " ")
}
