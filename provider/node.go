package provider

import (
	"strings"
	"time"
)

// Tags that podscale keeps on nodes.
const (
	ReservedPrefix = "podscale.io/"
	TagCluster     = ReservedPrefix + "cluster"
	TagRole        = ReservedPrefix + "role"
	TagNodeType    = ReservedPrefix + "node-type"
	// TagRequest holds the id of the request that made the node.
	TagRequest = ReservedPrefix + "request"
	// TagSlice is the same on the hosts of one multi-host slice.
	TagSlice = ReservedPrefix + "slice"
	// TagUnmade marks a pending node that has been asked of an operator, and does not exist yet. Its id will not last.
	TagUnmade = ReservedPrefix + "unmade"
	// TagNotice holds a sentence about the cluster for its status to show.
	TagNotice = ReservedPrefix + "notice"
)

// CheckUserTags returns [ErrInvalid] if a tag has no key, or is one that only podscale may set.
func CheckUserTags(tags map[string]string) error {
	for key := range tags {
		if key == "" {
			return Errorf(ErrInvalid, "a tag needs a key")
		} else if strings.HasPrefix(key, ReservedPrefix) {
			return Errorf(ErrInvalid, "tag %s: tags that start with %s are podscale's own", key, ReservedPrefix)
		}
	}
	return nil
}

// Node is one member of a cluster: on Kubernetes, a pod.
type Node struct {
	ID         string            `json:"id"`
	InternalIP string            `json:"internalIP,omitempty"`
	Tags       map[string]string `json:"tags"`
	State      State             `json:"state"`
	Ready      bool              `json:"ready"`
	// ExitCode is the main process's, once that has ended.
	ExitCode *int      `json:"exitCode,omitempty"`
	Fault    *Fault    `json:"fault,omitempty"`
	Created  time.Time `json:"created"`
	// Machine is where the node runs. It is empty until the node has been placed.
	Machine string `json:"machine,omitempty"`
	// MachineComing says that a machine is being started for a node that has none.
	MachineComing bool `json:"machineComing,omitempty"`
	// Deadline is when a terminating node will be killed.
	Deadline time.Time `json:"deadline,omitzero"`
}

// Alive reports whether the node is pending or running.
func (n Node) Alive() bool { return n.State == Pending || n.State == Running }

// Type is the name of the node's type.
func (n Node) Type() string { return n.Tags[TagNodeType] }

// Role is the node's role.
func (n Node) Role() Role { return Role(n.Tags[TagRole]) }

// State is where a node is in its life, judged by its main process.
type State string

// The states of a node.
const (
	Pending     State = "pending"
	Running     State = "running"
	Terminating State = "terminating"
	Exited      State = "exited"
)

// Role tells the head from the workers.
type Role string

// The roles of a node.
const (
	Head   Role = "head"
	Worker Role = "worker"
)

// Fault is why a node does not start, or why it stopped.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Message is the back end's own explanation.
	Message string `json:"message"`
}

// FaultKind classifies a fault. Later releases may add kinds.
type FaultKind string

// The kinds of fault.
const (
	Unschedulable FaultKind = "unschedulable"
	Gated         FaultKind = "gated"
	ImagePull     FaultKind = "image-pull"
	Crash         FaultKind = "crash"
	OutOfMemory   FaultKind = "oom"
	Evicted       FaultKind = "evicted"
	Preempted     FaultKind = "preempted"
)
