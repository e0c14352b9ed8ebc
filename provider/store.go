package provider

import (
	"context"
	"time"
)

// Store keeps a cluster's state in the back end, so that any process can be killed at any moment.
// The record and the status are opaque to the provider. [Lifecycle.Bootstrap] creates both.
type Store interface {
	// ReadRecord returns the record, or [ErrNotFound] if the cluster is not up.
	ReadRecord(ctx context.Context) (Record, error)
	// SwapRecord stores a record if its Version is still the stored one, and else fails with [ErrConflict].
	SwapRecord(ctx context.Context, record Record) (Record, error)
	// WatchRecord reports the record and then each change. It fails with [ErrNotFound] once there is none.
	WatchRecord(ctx context.Context, notify func(Record)) error

	// ReadStatus returns what WriteStatus last stored, or nothing.
	ReadStatus(ctx context.Context) ([]byte, error)
	WriteStatus(ctx context.Context, status []byte) error
	// Announce publishes a decision where the back end's users look for events.
	Announce(ctx context.Context, notice Notice) error

	// Lead waits for the cluster's lock, runs work, and then releases the lock.
	// If the lock is lost, work's context ends and Lead fails with [ErrUnavailable].
	Lead(ctx context.Context, holder string, work func(context.Context)) error
	// Leader names the lock's holder. It is empty if there is none.
	Leader(ctx context.Context) (string, error)

	// Token returns the secret that nodes receive through [Process.TokenEnv].
	Token(ctx context.Context) (string, error)
	// Clusters lists every cluster that the connection reaches, by name.
	Clusters(ctx context.Context) ([]ClusterInfo, error)
}

// Record is a cluster's stored description.
type Record struct {
	Data    []byte
	Version string
}

// Notice is one decision of an autoscaler.
type Notice struct {
	// Reason is one word in CamelCase.
	Reason  string
	Message string
	Warning bool
}

// ClusterInfo is a cluster at a glance.
type ClusterInfo struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Nodes and GPUs count what is pending or running.
	Nodes int     `json:"nodes"`
	GPUs  float64 `json:"gpus"`
	// Leader is as in [Store.Leader].
	Leader string `json:"leader,omitempty"`
}
