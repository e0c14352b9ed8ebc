package raycluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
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

// maxRememberedRequests bounds the length of [History.Requests].
const maxRememberedRequests = 100

// Edit collects the JSON patch operations for one version of a RayCluster.
type Edit struct {
	*Cluster
	operations []map[string]any
}

func operation(op, path string, value any) map[string]any {
	return map[string]any{"op": op, "path": path, "value": value}
}

// Set puts a value at a JSON pointer.
func (e *Edit) Set(path string, value any) {
	e.operations = append(e.operations, operation("add", path, value))
}

// AddGroup appends a group from [NewGroup], and returns its index.
func (e *Edit) AddGroup(body map[string]any) int {
	if len(e.Spec.Groups) == 0 {
		e.Set("/spec/workerGroupSpecs", []any{})
	}
	e.Set("/spec/workerGroupSpecs/-", body)
	var group Group
	text, _ := json.Marshal(body)
	_ = json.Unmarshal(text, &group)
	e.Spec.Groups = append(e.Spec.Groups, group)
	return len(e.Spec.Groups) - 1
}

// Scale sets a group's replicas. Unless workersToDelete is nil, it also sets the pods that the operator must delete.
func (e *Edit) Scale(index, replicas int, workersToDelete []string) {
	path := fmt.Sprintf("/spec/workerGroupSpecs/%d/", index)
	e.Set(path+"replicas", replicas)
	if workersToDelete != nil {
		e.Set(path+"scaleStrategy", map[string]any{"workersToDelete": workersToDelete})
	}
	if e.History.Replicas == nil {
		e.History.Replicas = map[string]int{}
	}
	e.History.Replicas[e.Spec.Groups[index].Name] = replicas
	e.History.At = time.Now().UTC()
}

// patch returns the JSON patch: the preconditions, the operations, and the updated history.
func (e *Edit) patch() []byte {
	// The generation, unlike the resource version, does not change when the operator writes the status.
	preconditions := []map[string]any{
		operation("test", "/metadata/uid", e.UID),
		operation("test", "/metadata/generation", e.Generation),
	}
	history := e.History
	history.Requests = history.Requests[max(0, len(history.Requests)-maxRememberedRequests):]
	text, _ := json.Marshal(history)
	saveHistory := operation("add", "/metadata/annotations/podscale.io~1scaling", string(text))
	if len(e.Annotations) == 0 {
		saveHistory = operation("add", "/metadata/annotations", map[string]string{annotationHistory: string(text)})
	}
	patch, _ := json.Marshal(append(slices.Concat(preconditions, e.operations), saveHistory))
	return patch
}

// Change reads a RayCluster, lets decide edit it, and patches it on the condition that its spec has not changed since.
// If it has, or if the response is lost, Change starts over. So decide must notice what is already done.
func Change(
	ctx context.Context, client dynamic.ResourceInterface, name string, decide func(*Edit) error,
) (*unstructured.Unstructured, error) {
	c := &change{client: client, name: name, decide: decide}
	// The API server reports a failed precondition of a JSON patch as an invalid request.
	retryable := func(err error) bool { return apierr.IsTransientOrConflict(err) || apierrors.IsInvalid(err) }
	err := apierr.Retry(ctx, retryable, func() error { return c.attempt(ctx) })
	err = apierr.Wrap(err, "changing raycluster/%s", name)
	if err != nil && c.mayHaveSucceeded {
		err = provider.Errorf(provider.ErrIndeterminate, "%v", err)
	}
	return c.result, cmp.Or(err, c.finalErr)
}

// change is the state that one call of [Change] keeps between its attempts.
type change struct {
	client dynamic.ResourceInterface
	name   string
	decide func(*Edit) error

	result *unstructured.Unstructured
	// finalErr is a failure that another attempt cannot fix.
	finalErr error
	// mayHaveSucceeded is true if the outcome of the last patch is unknown, and the object has not been read since.
	mayHaveSucceeded bool
	// rejection is the error of the last patch that was rejected as invalid. It was meant for rejectedGeneration.
	rejection          error
	rejectedGeneration int64
}

// attempt returns only the errors of requests, which may be retried. It stores any other error in finalErr.
func (c *change) attempt(ctx context.Context) (err error) {
	c.result, err = c.client.Get(ctx, c.name, metav1.GetOptions{})
	if err != nil {
		return err
	}
	c.mayHaveSucceeded = false
	// If the generation is still the same, the precondition held, and the patch itself was invalid.
	if c.rejection != nil && c.result.GetGeneration() == c.rejectedGeneration {
		c.finalErr = apierr.Wrap(c.rejection, "changing raycluster/%s", c.name)
		return nil
	}
	edit, err := c.newEdit()
	if err != nil || len(edit.operations) == 0 {
		c.finalErr = err
		return nil
	}
	options := metav1.PatchOptions{FieldManager: apply.Manager}
	c.result, err = c.client.Patch(ctx, c.name, types.JSONPatchType, edit.patch(), options)
	c.mayHaveSucceeded = apierr.MayHaveSucceeded(err)
	if apierrors.IsInvalid(err) {
		c.rejection = err
		c.rejectedGeneration = edit.Generation
	}
	return err
}

// newEdit lets decide edit the version of the object that was just read.
func (c *change) newEdit() (*Edit, error) {
	cluster, err := Read(c.result)
	if err != nil {
		return nil, err
	}
	edit := &Edit{Cluster: cluster}
	err = c.decide(edit)
	return edit, cmp.Or(cluster.CheckScalable(), err)
}
