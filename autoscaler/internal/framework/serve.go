package framework

import (
	"context"
	"errors"
)

// ErrServeRefused marks a failure of [Server.ApplyServe] that the same config would meet again.
var ErrServeRefused = errors.New("the head refuses Serve's config")

// Server is an optional interface for a [Session] whose framework runs applications that answer requests.
// Each call takes the port of the head's dashboard.
type Server interface {
	// ApplyServe replaces the applications with those of a config. It returns before they run.
	ApplyServe(ctx context.Context, port int, config []byte) error
	ReadServe(ctx context.Context, port int) (ServeState, error)
	// StopServe removes all applications.
	StopServe(ctx context.Context, port int) error
}

// ServeState is the head's view of its applications.
type ServeState struct {
	// Applications has those that came from a config, by name.
	Applications map[string]Application
	// Mark changes whenever a config is applied that differs from the one before.
	Mark string
	// Proxies says, by node id, whether a node's proxy takes requests. It leaves out a node that has no proxy.
	Proxies map[string]ProxyState
}

// Application is the state of one application. It is stored in the status.
type Application struct {
	Name string `json:"name"`
	// State is one of the constants below, or another of the framework's states in lower case.
	State string `json:"state"`
	Route string `json:"route,omitempty"`
	// Replicas run, of the Wanted that all of the application's deployments have together.
	Replicas int `json:"replicas"`
	Wanted   int `json:"wanted"`
	// Message says why the application does not run.
	Message string `json:"message,omitempty"`
}

// The states of an application that podscale acts on. One is pending until its config has been applied.
const (
	ApplicationPending   = "pending"
	ApplicationRunning   = "running"
	ApplicationFailed    = "failed"
	ApplicationUnhealthy = "unhealthy"
)

// ProxyState says whether a proxy takes requests.
type ProxyState int

// The states of a proxy. The zero value is that of a node without one.
const (
	NoProxy ProxyState = iota
	ProxyStarting
	ProxyHealthy
	ProxyLeaving // it is unhealthy, or is being drained
)
