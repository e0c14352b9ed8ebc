package autoscaler

import (
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/provider"
)

// NodeChange is what would happen to a node that does not match a new file.
type NodeChange struct {
	ID     string     `json:"id"`
	Type   string     `json:"type"`
	Action NodeAction `json:"action"`
	// Reason says why, for people.
	Reason string `json:"reason"`
}

// NodeAction is what would be done to a node.
type NodeAction string

// The actions of a [NodeChange].
const (
	NodeReplaced NodeAction = "replaced"
	NodeRemoved  NodeAction = "removed"
	// NodeKept is for a head that has changed, and stays as it is.
	NodeKept NodeAction = "kept"
)

// nodeChanges returns the nodes that do not match a cluster's file, and whether restartHead is what replaces the head.
func nodeChanges(cluster *spec.Cluster, nodes []provider.Node, restartHead bool) (changes []NodeChange, restarts bool) {
	add := func(node provider.Node, action NodeAction, reason string) {
		changes = append(changes, NodeChange{ID: node.ID, Type: node.Type(), Action: action, Reason: reason})
	}
	var headGoes bool
	if head := tracker.CurrentHead(nodes); head != nil && cluster.HeadChanged(*head) {
		switch {
		case cluster.Mode.CheckRestartHead() != nil:
			add(*head, NodeKept, "the head has changed, but only its operator replaces it")
		case restartHead:
			add(*head, NodeReplaced, "the head has changed, and all that runs on the cluster ends")
			headGoes, restarts = true, true
		case head.State == provider.Pending:
			add(*head, NodeReplaced, "the head has changed, and is not running")
			headGoes = true
		default:
			add(*head, NodeKept, "the head has changed, but only --restart-head replaces it")
		}
	}
	for _, node := range nodes {
		revision := node.Tags[spec.TagRevision]
		switch t := cluster.Type(node.Type()); {
		case node.Role() == provider.Head || revision == "": // The autoscaler leaves alone a node that it did not make.
		case t == nil || t == cluster.HeadType():
			add(node, NodeRemoved, "its type is no longer a worker type")
		case headGoes && node.Tags[spec.TagHead] != "" && (restarts || cluster.File.Redis == nil):
			add(node, NodeReplaced, "its head is replaced")
		case t.Revision != revision:
			add(node, NodeReplaced, "its type has changed, so it goes once it is idle")
		}
	}
	return changes, restarts
}
