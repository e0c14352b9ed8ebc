// Package spec turns a cluster file into the node types that the autoscaler launches.
// It combines the file with what the provider and the framework make of each type.
package spec

import (
	"crypto/rand"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/internal/document"
	"github.com/podscale/podscale/provider"
)

const (
	// TagRevision holds the revision that a node was made from. The autoscaler never removes a node without it.
	TagRevision = provider.ReservedPrefix + "revision"
	// TagHead names the head that a worker was started for, or that head's [TagStore].
	TagHead = provider.ReservedPrefix + "head"
)

// Cluster is the desired state of a cluster. It does not change once it has been loaded.
type Cluster struct {
	File *config.Cluster
	// Framework is nil for a cluster of plain pods.
	Framework framework.Framework
	Types     []*NodeType
	Mode      Mode
	// Files identifies the packed file mounts.
	Files    provider.Files
	Warnings []config.Problem
	// Protections is empty unless the file is another tool's manifest.
	Protections Protections
	// Unattended is [provider.Inspection.Unattended].
	Unattended bool
	// RunsJobs is [provider.Inspection.RunsJobs].
	RunsJobs bool
	// Gang is [provider.Inspection.Gang].
	Gang bool

	// archive holds the packed file mounts. It is empty in a cluster that was loaded from the record.
	archive []byte
}

// NodeType is a node type of the file, with all that is needed to launch it.
type NodeType struct {
	config.NodeType
	Start    framework.Start
	Template provider.Template
	Revision string
	// HourlyPrice is that of one node, from the type's price or the file's prices. It is nil if it is not known.
	HourlyPrice *float64
	// Admission is empty unless a queue admits the nodes.
	Admission Admission

	// minReplicas is the minimum of the type's group in a RayCluster. The operator replaces any worker below it.
	minReplicas int
	// hasCommand says that the type's node_config has a command, which a wrapper can come before.
	hasCommand bool
	// labels are those of the type's patches, if the plugin is too old to apply these.
	labels map[string]string
}

// Type returns the node type of a name, or nil.
func (c *Cluster) Type(name string) *NodeType {
	i := slices.IndexFunc(c.Types, func(t *NodeType) bool { return t.Name == name })
	if i < 0 {
		return nil
	}
	return c.Types[i]
}

// HeadType returns the head's node type, or nil if the cluster has no head.
func (c *Cluster) HeadType() *NodeType { return c.Type(c.File.HeadType) }

// HeadChanged reports whether a head was made from another template than the file's.
func (c *Cluster) HeadChanged(head provider.Node) bool {
	revision := head.Tags[TagRevision]
	if revision == "" {
		return false
	}
	t := c.HeadType()
	return t == nil || t.Name != head.Type() || t.Revision != revision || c.RedisChanged(head)
}

// NoSuchType returns the error for a node type that a file does not have.
func NoSuchType(file *config.Cluster, name string) error {
	var names []string
	for _, t := range file.NodeTypes {
		names = append(names, t.Name)
	}
	suggestion := document.Suggest(name, names)
	return provider.Errorf(provider.ErrInvalid, "cluster %s has no node type %q%s", file.Name, name, suggestion)
}

// settings returns the provider block. It is never nil, which a provider reads as "the settings I was opened with".
func (c *Cluster) settings() []byte {
	if len(c.File.Provider) == 0 {
		return []byte("{}")
	}
	return c.File.Provider
}

// NodeSpec returns the provider block and the node templates, without the record, the mounts and the autoscaler.
func (c *Cluster) NodeSpec() provider.Spec {
	spec := provider.Spec{Settings: c.settings()}
	for _, t := range c.Types {
		spec.Templates = append(spec.Templates, t.Template)
	}
	c.addProtection(&spec)
	return spec
}

// CreateRequest returns a request, with a new id, for some workers of a type. A slice counts as one worker.
func (c *Cluster) CreateRequest(t *NodeType, workers int, tags map[string]string) provider.CreateRequest {
	allTags := map[string]string{}
	maps.Copy(allTags, t.labels)
	maps.Copy(allTags, t.Start.Tags)
	if c.Protections.Token && t == c.HeadType() {
		allTags[TagProtection] = t.Start.Protection
	}
	if queue := t.Admission.Queue; queue != "" {
		allTags[provider.TagQueue] = queue
	}
	if t.HourlyPrice != nil {
		allTags[tagPrice] = strconv.FormatFloat(*t.HourlyPrice, 'f', 6, 64)
	}
	maps.Copy(allTags, tags)
	return provider.CreateRequest{
		ID:       strings.ToLower(rand.Text()[:16]),
		Count:    workers * t.Hosts,
		Template: t.Template,
		Tags:     allTags,
		Settings: c.settings(),
	}
}
