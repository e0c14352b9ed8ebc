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
	// TagRequest holds the id of the [CreateRequest] that created the node.
	TagRequest = ReservedPrefix + "request"
	// TagSlice has the same value on all hosts of one multi-host slice.
	TagSlice = ReservedPrefix + "slice"
	// TagUnmade marks a placeholder: a pending node that has been requested from an operator but does not exist yet.
	// Its id is temporary.
	TagUnmade = ReservedPrefix + "unmade"
	// TagWithdrawable marks a worker that cannot join a head that has barred it. Where an operator makes the nodes from
	// templates of its own, the provider gives this tag to exactly those that have the variable [WithdrawableEnv].
	TagWithdrawable = ReservedPrefix + "withdrawable"
	// TagNotice holds a message about the cluster, which the cluster's status displays.
	TagNotice = ReservedPrefix + "notice"
)

// CheckUserTags returns [ErrInvalid] if a tag's key is empty, or starts with [ReservedPrefix].
func CheckUserTags(tags map[string]string) error {
	for key := range tags {
		if key == "" {
			return Errorf(ErrInvalid, "a tag needs a key")
		}
		if strings.HasPrefix(key, ReservedPrefix) {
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
	// ExitCode is the exit code of the main process. It is nil until that process has ended.
	ExitCode *int      `json:"exitCode,omitempty"`
	Fault    *Fault    `json:"fault,omitempty"`
	Created  time.Time `json:"created"`
	// Machine names the machine that the node runs on. It is empty until the node has been scheduled.
	Machine string `json:"machine,omitempty"`
	// MachineComing says that the node is not scheduled yet, and that a machine is being provisioned for it.
	MachineComing bool `json:"machineComing,omitempty"`
	// Deadline is when a terminating node will be killed.
	Deadline time.Time `json:"deadline,omitzero"`
}

// Alive reports whether the node is pending or running.
func (n Node) Alive() bool { return n.State == Pending || n.State == Running }

// Type returns the name of the node's type.
func (n Node) Type() string { return n.Tags[TagNodeType] }

// Role returns the node's role.
func (n Node) Role() Role { return Role(n.Tags[TagRole]) }

// State is a node's lifecycle phase. It follows the node's main process.
type State string

// The states of a node.
const (
	Pending     State = "pending"
	Running     State = "running"
	Terminating State = "terminating"
	Exited      State = "exited"
)

// Role says whether a node is the head or a worker.
type Role string

// The roles of a node.
const (
	Head   Role = "head"
	Worker Role = "worker"
)

// Fault explains why a node does not start, or why it stopped.
type Fault struct {
	Kind FaultKind `json:"kind"`
	// Message is the back end's own explanation.
	Message string `json:"message"`
	// Output is the end of what the failed process wrote, if the back end reports that with the node. It can hold
	// secrets. If Message quotes it, then Summary is the message without the quote, and only Summary may be stored.
	Output  string `json:"-"`
	Summary string `json:"-"`
	// Retrying says that the back end keeps trying, and may well succeed without anyone's help.
	Retrying bool `json:"retrying,omitempty"`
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
	// Creating means that the node has a machine, on which its volumes or its network cannot be set up so far.
	Creating FaultKind = "creating"
	// MachineLost means that the node's machine does not answer. The node may still run, and the machine may come back.
	MachineLost FaultKind = "machine-lost"
)
