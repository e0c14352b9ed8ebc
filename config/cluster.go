// Package config reads cluster files. It accepts podscale's own format, Ray's cluster launcher files of any version,
// a Dask worker pod, and RayCluster, RayJob, RayService, DaskCluster and DaskJob manifests. It detects the format from
// the content.
//
// This package does not interpret the provider block or a node type's node_config. It passes them to the provider as
// YAML.
package config

import (
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
)

// Framework is what runs on a cluster's nodes.
type Framework string

// The supported frameworks.
const (
	Ray  Framework = "ray"
	Dask Framework = "dask"
	// None runs plain pods, whose number is set by scale and request calls.
	None Framework = "none"
)

// Cluster is a validated cluster file, with its defaults filled in. Treat it as read-only: a cluster stores Text, and
// its autoscaler parses that again, so changes to the other fields do not reach them.
type Cluster struct {
	// Path is the file's name in messages. Relative file mounts may be resolved against its folder.
	Path string
	// Text is the file as written, in UTF-8.
	Text []byte

	Name      string
	Framework Framework
	// MaxWorkers limits the workers of all types together. A multi-host slice counts as one worker.
	MaxWorkers int
	// UpscalingSpeed limits a type's pending workers, as a multiple of its running ones. It is nil for no limit.
	UpscalingSpeed *float64
	// LaunchRate limits how fast nodes are created. It is nil for no limit.
	LaunchRate *LaunchRate
	// AutoscalerImage, if set, is an image with podscale, in which `podscale up -d` runs the autoscaler.
	AutoscalerImage string
	// AbandonTimeout is how long a Dask cluster's nodes keep running with no autoscaler. Zero means no limit.
	AbandonTimeout time.Duration
	// DownAfterIdle is how long nothing may use the cluster, and MaxLifetime how old it may get, before its autoscaler
	// takes it down. Zero means no limit.
	DownAfterIdle, MaxLifetime time.Duration
	// Prices is nil if the file has none.
	Prices *Prices
	// MaxPricePerHour limits the price of the head and all workers together. It is nil for no limit.
	MaxPricePerHour *float64

	// ProviderType is provider.type, which selects the plugin. The default is "kubernetes".
	ProviderType string
	// Provider is the provider block, as YAML.
	Provider []byte

	// HeadType is the name of the head's node type. It is empty if the cluster has no head.
	HeadType string
	// NodeTypes lists the node types in the file's order, including the head's.
	NodeTypes []NodeType

	// SharedShell says that a node's setup commands and its start run in one shell, as setup_shell: shared asks.
	SharedShell bool

	FileMounts []FileMount
	// MountExcludes holds the patterns of rsync_exclude, which leave files out of FileMounts.
	MountExcludes []string
	// MountFilters holds the names in rsync_filter. Files with those names list further patterns for their folder.
	MountFilters []string

	// Job is nil if the file has no job key.
	Job *Job

	Security Security
	// Redis is that of head_fault_tolerance, and Serve is the serve key. Each is nil if the file lacks its key.
	Redis *Redis
	Serve *Serve

	// Warnings lists the keys that were translated from another format or have no effect.
	Warnings []Problem

	// root is the file after conversion to podscale's format.
	root *yaml.Node
	// origins maps the keys of root back to Text, for messages.
	origins document.Origins
}

// LaunchRate allows at most Count new nodes in any period of length Per.
type LaunchRate struct {
	Count int
	Per   time.Duration
}

// NodeType is one entry of available_node_types.
type NodeType struct {
	Name                   string
	MinWorkers, MaxWorkers int
	// Priority orders the types that fit a demand: the highest is tried first.
	Priority int
	// Price is that of one node for an hour. If it is nil, [Cluster.Prices] may give the type one.
	Price *float64
	// SpareWorkers is the number of idle workers to keep ready beside the demand.
	SpareWorkers int
	// Hosts is the number of nodes in one worker. It is 1, except for a multi-host slice, such as a TPU slice.
	Hosts int
	// Resources add to, or replace, those that the provider finds in NodeConfig.
	Resources map[string]float64
	// Labels are the node's labels for Ray's label selectors.
	Labels map[string]string

	// IdleTimeout is how long a worker may be idle, ScheduleTimeout how long a node may wait for a machine before
	// another type is tried, and StartTimeout how long a scheduled node may take to join the cluster.
	IdleTimeout, ScheduleTimeout, StartTimeout time.Duration

	// SetupCommands lists, in order, every command that a node of this type runs before it starts its framework.
	SetupCommands []string
	// StartCommands replace podscale's command for starting Ray. StartFlags are added to podscale's own command.
	StartCommands, StartFlags []string

	// NodeConfig is the type's node_config, as YAML.
	NodeConfig []byte
	// Queue, if set, names the queue that admits the nodes, in place of the provider block's.
	Queue string
}
