// Package raycluster reads and changes KubeRay's RayCluster. It knows only the few fields that scaling needs.
package raycluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
)

// The operator's labels on its pods.
const (
	LabelCluster = "ray.io/cluster"
	LabelRole    = "ray.io/node-type"
	LabelGroup   = "ray.io/group"
	HeadGroup    = "headgroup"
)

// annotationNotes holds Notes.
const annotationNotes = provider.ReservedPrefix + "scaling"

// Cluster is a RayCluster, as far as podscale reads one.
type Cluster struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		OwnAutoscaler bool    `json:"enableInTreeAutoscaling"`
		Suspend       bool    `json:"suspend"`
		Head          Group   `json:"headGroupSpec"`
		Groups        []Group `json:"workerGroupSpecs"`
	} `json:"spec"`
	Status struct {
		State      string             `json:"state"`
		Reason     string             `json:"reason"`
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
	Notes Notes `json:"-"`
}

// Group is a group of workers.
type Group struct {
	Name          string `json:"groupName"`
	Replicas      int    `json:"replicas"`
	Min           int    `json:"minReplicas"`
	Max           *int   `json:"maxReplicas"`
	NumOfHosts    int    `json:"numOfHosts"`
	Suspend       bool   `json:"suspend"`
	ScaleStrategy struct {
		Victims []string `json:"workersToDelete"`
	} `json:"scaleStrategy"`
	Template struct {
		metav1.ObjectMeta `json:"metadata"`
	} `json:"template"`
}

// Notes is what podscale remembers on the object. It changes in the same patch as the replicas.
type Notes struct {
	// Requests are the latest creates that have raised the replicas.
	Requests []string `json:"requests,omitempty"`
	// Replicas is what each group was last set to, and At when.
	Replicas map[string]int `json:"replicas,omitempty"`
	At       time.Time      `json:"at,omitzero"`
}

// Read is the one place where the unstructured object becomes typed.
func Read(object *unstructured.Unstructured) (*Cluster, error) {
	var c Cluster
	text, _ := object.MarshalJSON()
	if err := json.Unmarshal(text, &c); err != nil {
		return nil, provider.Errorf(provider.ErrInvalid, "reading raycluster/%s: %w", object.GetName(), err)
	}
	_ = json.Unmarshal([]byte(c.Annotations[annotationNotes]), &c.Notes) // absent until podscale first scales it
	return &c, nil
}

// Hosts is the number of pods in a replica.
func (g *Group) Hosts() int { return max(g.NumOfHosts, 1) }

// Most is maxReplicas.
func (g *Group) Most() int { return *cmp.Or(g.Max, new(math.MaxInt32)) }

// Wanted is the replicas that the operator aims for.
func (g *Group) Wanted() int {
	if g.Suspend {
		return 0
	}
	return min(max(g.Replicas, g.Min), g.Most())
}

// Type is the node type of the group's pods.
func (g *Group) Type() string {
	return cmp.Or(g.Template.Annotations[provider.TagNodeType], g.Name, HeadGroup)
}

// Find returns the index of the group that a name or a node type means, or -1.
func (c *Cluster) Find(name string) int {
	return slices.IndexFunc(c.Spec.Groups, func(g Group) bool { return g.Name == name || g.Type() == name })
}

// CheckScalable refuses an object that something else scales.
func (c *Cluster) CheckScalable() error {
	if c.Spec.OwnAutoscaler {
		return provider.Errorf(provider.ErrInvalid, "raycluster/%s has its own autoscaler, which would fight podscale; set spec.enableInTreeAutoscaling to false", c.Name)
	}
	return nil
}

// Failure is the operator's own word on why it cannot make pods, or "".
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

// Edit is a change to one version of a cluster.
type Edit struct {
	*Cluster
	operations []map[string]any
}

// Set puts a value at a path.
func (e *Edit) Set(path string, value any) {
	e.operations = append(e.operations, map[string]any{"op": "add", "path": path, "value": value})
}

// AddGroup appends a group with no replicas, and returns its index.
func (e *Edit) AddGroup(group map[string]any) int {
	if len(e.Spec.Groups) == 0 {
		e.Set("/spec/workerGroupSpecs", []any{})
	}
	e.Set("/spec/workerGroupSpecs/-", group)
	e.Spec.Groups = append(e.Spec.Groups, Group{})
	text, _ := json.Marshal(group)
	_ = json.Unmarshal(text, &e.Spec.Groups[len(e.Spec.Groups)-1])
	return len(e.Spec.Groups) - 1
}

// Scale sets a group's replicas, and the pods that must go if victims is not nil.
func (e *Edit) Scale(index, replicas int, victims []string) {
	path := fmt.Sprintf("/spec/workerGroupSpecs/%d/", index)
	if e.Set(path+"replicas", replicas); victims != nil {
		e.Set(path+"scaleStrategy", map[string]any{"workersToDelete": victims})
	}
	if e.Notes.Replicas == nil {
		e.Notes.Replicas = map[string]int{}
	}
	e.Notes.Replicas[e.Spec.Groups[index].Name], e.Notes.At = replicas, time.Now().UTC()
}

// Change reads a cluster, lets decide edit it, and patches it only if its spec is still what was read.
// Otherwise, and after an answer that was lost, it starts over: decide must notice what is already done.
func Change(ctx context.Context, client dynamic.ResourceInterface, name string, decide func(*Edit) error) (result *unstructured.Unstructured, err error) {
	var refused, verdict error
	var refusedAt int64
	inDoubt := false
	err = apierr.Retry(ctx, func(err error) bool { return apierr.IsTransientOrConflict(err) || apierrors.IsInvalid(err) }, func() error {
		if result, err = client.Get(ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		if inDoubt = false; refused != nil && result.GetGeneration() == refusedAt { // so it was not the guard that failed
			verdict = apierr.Wrap(refused, "changing raycluster/%s", name)
			return nil
		}
		edit := &Edit{}
		if edit.Cluster, verdict = Read(result); verdict == nil {
			verdict = cmp.Or(edit.CheckScalable(), decide(edit))
		}
		if verdict != nil || len(edit.operations) == 0 {
			return nil
		}
		result, err = client.Patch(ctx, name, types.JSONPatchType, edit.patch(), metav1.PatchOptions{FieldManager: apply.Manager})
		if inDoubt = apierr.MayHaveSucceeded(err); apierrors.IsInvalid(err) {
			refused, refusedAt = err, edit.Generation
		}
		return err
	})
	if err = apierr.Wrap(err, "changing raycluster/%s", name); err != nil && inDoubt {
		err = provider.Errorf(provider.ErrIndeterminate, "%v", err)
	}
	return result, cmp.Or(err, verdict)
}

func (e *Edit) patch() []byte {
	const mostRequests = 100
	e.Notes.Requests = e.Notes.Requests[max(0, len(e.Notes.Requests)-mostRequests):]
	if notes, _ := json.Marshal(e.Notes); len(e.Annotations) == 0 {
		e.Set("/metadata/annotations", map[string]string{annotationNotes: string(notes)})
	} else {
		e.Set("/metadata/annotations/podscale.io~1scaling", string(notes))
	}
	// The generation, unlike the resource version, does not move when the operator writes the status.
	patch, _ := json.Marshal(append([]map[string]any{
		{"op": "test", "path": "/metadata/uid", "value": e.UID}, {"op": "test", "path": "/metadata/generation", "value": e.Generation},
	}, e.operations...))
	return patch
}
