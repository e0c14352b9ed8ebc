// Package config reads cluster files: podscale's own, Ray's launch files of every age, a Dask worker
// pod, and RayCluster and DaskCluster manifests. It tells them apart by their content.
//
// The host reads a file's top level. The provider block and each node_config belong to the provider,
// and are passed on as YAML.
package config

import (
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/podscale/podscale/internal/document"
)

// Framework is what runs on a cluster's nodes.
type Framework string

// The frameworks.
const (
	Ray  Framework = "ray"
	Dask Framework = "dask"
	// None runs plain pods, sized by scale calls.
	None Framework = "none"
)

// Cluster is a cluster file, checked and with its defaults filled in. It is for reading:
// what a cluster stores, and what an autoscaler works from, is Text.
type Cluster struct {
	// Path names the file in messages, and is the base of relative file mounts.
	Path string
	// Text is the file as written, in UTF-8.
	Text []byte

	Name      string
	Framework Framework
	// MaxWorkers bounds the workers of all types together. A multi-host slice counts as one.
	MaxWorkers int
	// UpscalingSpeed is nil for no limit.
	UpscalingSpeed *float64
	// LaunchRate is nil for no limit.
	LaunchRate      *LaunchRate
	AutoscalerImage string
	// AbandonTimeout is how long a Dask cluster's nodes go on with no autoscaler. Zero is for ever.
	AbandonTimeout time.Duration

	ProviderType string
	// Provider is the provider block.
	Provider []byte

	// HeadType is empty if the cluster has no head.
	HeadType string
	// NodeTypes is in the file's order, and includes the head's.
	NodeTypes []NodeType

	FileMounts []FileMount
	// MountExcludes is rsync_exclude.
	MountExcludes []string

	// Warnings are about keys that were translated or have no effect.
	Warnings []Problem

	root    *yaml.Node // in today's form
	origins document.Origins
}

// LaunchRate allows at most Count new nodes in any span of Per.
type LaunchRate struct {
	Count int
	Per   time.Duration
}

// NodeType is one entry of available_node_types.
type NodeType struct {
	Name                   string
	MinWorkers, MaxWorkers int
	Priority               int
	// Hosts is the number of nodes in one worker: 1, or the size of a slice.
	Hosts int
	// Resources add to, or replace, those that the provider finds in NodeConfig.
	Resources map[string]float64
	Labels    map[string]string

	IdleTimeout, ScheduleTimeout, StartTimeout time.Duration

	// SetupCommands are all that a node of this type runs before it starts, in order.
	SetupCommands []string
	// StartCommands replace the command that starts Ray. StartFlags add to podscale's own.
	StartCommands, StartFlags []string

	NodeConfig []byte
}
