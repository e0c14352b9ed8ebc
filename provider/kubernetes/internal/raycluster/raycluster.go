// Package raycluster reads and changes KubeRay's RayCluster. It knows only the few fields that scaling needs.
package raycluster

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/podscale/podscale/provider"
)

// The labels that the operator puts on its pods.
const (
	LabelCluster = "ray.io/cluster"
	LabelRole    = "ray.io/node-type"
	LabelGroup   = "ray.io/group"
)

// HeadGroup is the value of [LabelGroup] on the head's pod.
const HeadGroup = "headgroup"

// annotationHistory holds the [History] as JSON.
const annotationHistory = provider.ReservedPrefix + "scaling"

// Cluster has the fields that podscale reads from a RayCluster.
type Cluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		InTreeAutoscaling bool    `json:"enableInTreeAutoscaling"`
		Suspend           bool    `json:"suspend"`
		Head              Group   `json:"headGroupSpec"`
		Groups            []Group `json:"workerGroupSpecs"`
	} `json:"spec"`
	Status struct {
		State      string             `json:"state"`
		Reason     string             `json:"reason"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
	History History `json:"-"`
}

// Group is a worker group, or the head's group.
type Group struct {
	Name          string `json:"groupName"`
	Replicas      int    `json:"replicas"`
	Min           int    `json:"minReplicas"`
	Max           *int   `json:"maxReplicas"`
	NumOfHosts    int    `json:"numOfHosts"`
	Suspend       bool   `json:"suspend"`
	ScaleStrategy struct {
		WorkersToDelete []string `json:"workersToDelete"`
	} `json:"scaleStrategy"`
	Template struct {
		metav1.ObjectMeta `json:"metadata"`
	} `json:"template"`
}

// History is how podscale has scaled the RayCluster. It is stored in an annotation, which changes in the same patch as
// the replicas.
type History struct {
	// Requests has the hashed ids of the latest create requests that raised the replicas.
	Requests []string `json:"requests,omitempty"`
	// Replicas is what podscale last set each group to.
	Replicas map[string]int `json:"replicas,omitempty"`
	// At is when podscale last set any group's replicas.
	At time.Time `json:"at,omitzero"`
}

// Read converts an unstructured RayCluster. It is the only place that does so.
func Read(object *unstructured.Unstructured) (*Cluster, error) {
	var c Cluster
	text, _ := object.MarshalJSON()
	if err := json.Unmarshal(text, &c); err != nil {
		return nil, provider.Errorf(provider.ErrInvalid, "reading raycluster/%s: %w", object.GetName(), err)
	}
	// The annotation is missing until podscale first scales the object.
	_ = json.Unmarshal([]byte(c.Annotations[annotationHistory]), &c.History)
	return &c, nil
}

// Hosts returns the number of pods in one replica.
func (g *Group) Hosts() int { return max(g.NumOfHosts, 1) }

// MaxReplicas returns the group's maxReplicas, or the operator's default for it.
func (g *Group) MaxReplicas() int {
	if g.Max == nil {
		return math.MaxInt32
	}
	return *g.Max
}

// Wanted returns the number of replicas that the operator aims for.
func (g *Group) Wanted() int {
	if g.Suspend {
		return 0
	}
	return min(max(g.Replicas, g.Min), g.MaxReplicas())
}

// Type returns the node type of the group's pods.
func (g *Group) Type() string {
	return cmp.Or(g.Template.Annotations[provider.TagNodeType], g.Name, HeadGroup)
}

// Find returns the index of the worker group that has this name or node type, or -1.
func (c *Cluster) Find(name string) int {
	return slices.IndexFunc(c.Spec.Groups, func(g Group) bool { return g.Name == name || g.Type() == name })
}

// CheckScalable fails if Ray's own autoscaler scales the RayCluster.
func (c *Cluster) CheckScalable() error {
	if c.Spec.InTreeAutoscaling {
		return provider.Errorf(provider.ErrInvalid, "raycluster/%s has its own autoscaler, "+
			"which would fight podscale; set spec.enableInTreeAutoscaling to false", c.Name)
	}
	return nil
}

// Failure returns why the operator cannot create pods, or "" if the object gives no reason.
func (c *Cluster) Failure() string {
	for _, condition := range c.Status.Conditions {
		if condition.Type == "ReplicaFailure" && condition.Status == metav1.ConditionTrue {
			return condition.Message
		}
	}
	if c.Spec.Suspend {
		return "the cluster is suspended"
	}
	return ""
}

// Revert returns a message about the first group whose replicas differ from what podscale last set, or "".
func (c *Cluster) Revert() string {
	for _, group := range c.Spec.Groups {
		if ours, set := c.History.Replicas[group.Name]; set && ours != group.Replicas {
			return fmt.Sprintf("something else changed the replicas of group %s in raycluster/%s from %d to %d; "+
				"if a GitOps tool reverted them, have it ignore replicas and scaleStrategy",
				group.Name, c.Name, ours, group.Replicas)
		}
	}
	return ""
}
