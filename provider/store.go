package provider

import (
	"context"
	"time"
)

// Store keeps a cluster's state in the back end, so that any process can be killed at any moment.
//
// The state is two documents. The record holds the desired state, such as the cluster file. The status holds what the
// autoscaler last observed. Both are opaque to the provider, and [Lifecycle.Bootstrap] creates both.
type Store interface {
	// ReadRecord returns the record, or [ErrNotFound] if the cluster is not up.
	ReadRecord(ctx context.Context) (Record, error)
	// SwapRecord is a compare-and-swap: it stores record if its Version is still the stored one, and otherwise fails
	// with [ErrConflict].
	SwapRecord(ctx context.Context, record Record) (Record, error)
	// WatchRecord reports the record and then each change to it. It fails with [ErrNotFound] once there is no record.
	WatchRecord(ctx context.Context, notify func(Record)) error

	// ReadStatus returns what WriteStatus last stored. The result is empty if nothing has been stored.
	ReadStatus(ctx context.Context) ([]byte, error)
	// WriteStatus replaces the stored status.
	WriteStatus(ctx context.Context, status []byte) error
	// Announce publishes an autoscaler's decision as an event, where the back end's users normally look for events.
	Announce(ctx context.Context, notice Notice) error

	// Lead waits for the cluster's leader lock, runs work, and then releases the lock. If the lock is lost, work's
	// context is cancelled and Lead fails with [ErrUnavailable].
	Lead(ctx context.Context, holder string, work func(context.Context)) error
	// Leader returns the holder of the lock, or "" if there is none.
	Leader(ctx context.Context) (string, error)

	// Token returns the secret that nodes receive through [Process.TokenEnv].
	Token(ctx context.Context) (string, error)
	// Clusters lists every cluster that is visible through this connection, ordered by name.
	Clusters(ctx context.Context) ([]ClusterInfo, error)
}

// Record is a cluster's stored desired state, with the version that [Store.SwapRecord] compares.
type Record struct {
	Data    []byte
	Version string
	// Incarnation tells the cluster from an earlier or a later one of the same name. It may be empty: see [Fence].
	Incarnation string
	// LastChange is the id of the last Bootstrap that wrote anything. [Store.SwapRecord] also stores it, unless it is
	// empty, and so stops every Bootstrap whose [Fence] is older. Version changes with it.
	LastChange string

	// The fields below are set only by a provider that reports [Inspection.Unattended].

	// Notes is a second, small document, which is opaque too. [Store.SwapRecord] also stores it, unless it is empty.
	// Version changes with it.
	Notes []byte
	// Created is when the cluster was made, and ReadAt is when this copy was read. Both are by the back end's clock,
	// and may be up to a second early.
	Created, ReadAt time.Time
}

// Notice describes one decision of an autoscaler, for [Store.Announce].
type Notice struct {
	// Reason is one word in CamelCase.
	Reason  string
	Message string
	Warning bool
}

// ClusterInfo summarizes a cluster for [Store.Clusters].
type ClusterInfo struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	// Nodes and GPUs count only the nodes that are pending or running.
	Nodes int     `json:"nodes"`
	GPUs  float64 `json:"gpus"`
	// Leader is the holder of the cluster's lock, as [Store.Leader] returns it.
	Leader string `json:"leader,omitempty"`
}

// ArchiveReader is an optional interface for a [Provider] that can return an archive that it has stored.
// It lets podscale see that mounted files are unchanged, even if another build would compress them differently.
type ArchiveReader interface {
	// ReadArchive returns what [Lifecycle.Bootstrap] stored from [Spec.Files], or [ErrNotFound].
	ReadArchive(ctx context.Context, files Files) ([]byte, error)
}
