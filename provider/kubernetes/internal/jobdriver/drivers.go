// Package jobdriver runs the drivers of a cluster's jobs as pods.
package jobdriver

import (
	"context"
	"encoding/json"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/jobstore"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/kueue"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podcache"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/queueapi"
	"github.com/podscale/podscale/provider/kubernetes/internal/store"
)

// Drivers implements [provider.JobRunner].
type Drivers struct {
	connector *kube.Connector
	builder   desired.Builder
}

// New returns the drivers of the connector's cluster.
func New(connector *kube.Connector, builder desired.Builder) *Drivers {
	return &Drivers{connector: connector, builder: builder}
}

// AdmitJob implements [provider.JobRunner].
func (d *Drivers) AdmitJob(ctx context.Context, setup provider.JobSetup) error {
	pod, err := d.builder.Driver(provider.DriverRef{JobRef: setup.JobRef, Attempt: 1}, setup.Driver)
	if err != nil {
		return err
	}
	client, err := d.connector.ForCluster()
	if err != nil {
		return err
	}
	record, err := store.GetRecord(ctx, client)
	if err != nil {
		return err
	}
	// A full quota is something that the job can wait for.
	if err := tryPod(ctx, client, pod); err != nil && !apierr.OverQuota(err) {
		return err
	}
	return jobstore.Admit(ctx, client, record, setup)
}

// ReleaseJob implements [provider.JobRunner].
func (d *Drivers) ReleaseJob(ctx context.Context, job provider.JobRef) error {
	client, err := d.connector.ForNamespace()
	if err != nil {
		return err
	}
	return jobstore.Release(ctx, client, job)
}

// CreateDriver implements [provider.JobRunner].
func (d *Drivers) CreateDriver(
	ctx context.Context, driver provider.DriverRef, template provider.DriverTemplate,
) (provider.Node, error) {
	pod, err := d.builder.Driver(driver, template)
	if err != nil {
		return provider.Node{}, err
	}
	client, err := d.connector.ForCluster()
	if err != nil {
		return provider.Node{}, err
	}
	// A full quota would refuse the pod before the API server reports it as a duplicate.
	if existing, err := getPod(ctx, client, driver); err == nil {
		return nodeOf(existing), freeFromGroup(ctx, client, existing)
	}
	owner, err := jobstore.Owner(ctx, client, driver.JobRef)
	if err != nil {
		return provider.Node{}, err
	}
	pod.OwnerReferences = apply.OwnedBy(apply.Secret, owner)
	if err := tryPod(ctx, client, pod); err != nil {
		return provider.Node{}, err
	}
	created, err := apierr.Fetch(ctx, func() (*corev1.Pod, error) {
		return client.Pods().Create(ctx, pod, metav1.CreateOptions{})
	})
	if apierrors.IsAlreadyExists(err) {
		return d.GetDriver(ctx, driver)
	}
	if err != nil {
		return provider.Node{}, apierr.Wrap(err, "creating the driver of job %s", driver.Name)
	}
	return nodeOf(created), freeFromGroup(ctx, client, created)
}

// freeFromGroup makes sure that a driver in a gang goes as soon as anyone deletes it.
func freeFromGroup(ctx context.Context, client *kube.Client, pod *corev1.Pod) error {
	if !kueue.InOwnGroup(pod.Labels) || !slices.Contains(pod.Finalizers, kueue.Managed) {
		return nil
	}
	return queueapi.RemoveFinalizer(ctx, client, pod.Name)
}

// tryPod submits a driver's pod in a dry run. An old API server drops the gate without a word, and would start the pod.
func tryPod(ctx context.Context, client *kube.Client, pod *corev1.Pod) error {
	admitted, err := apierr.Fetch(ctx, func() (*corev1.Pod, error) {
		return client.Pods().Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	})
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil
	case err == nil && kueue.IsQueued(pod) && admitted.Labels[kueue.Managed] == "":
		return provider.Errorf(provider.ErrInvalid, "%s", kueue.Unmanaged(pod.Labels[kueue.LabelQueue]))
	case err == nil && !isHeld(admitted):
		return provider.Errorf(provider.ErrInvalid, "jobs need scheduling gates, which came with Kubernetes 1.27, "+
			"and this API server removes them from a pod")
	}
	return apierr.Wrap(err, "creating the driver's pod %s", pod.Name)
}

// StartDriver implements [provider.JobRunner]. The API server refuses a patch that has another UID than the pod.
func (d *Drivers) StartDriver(ctx context.Context, driver provider.DriverRef, instance string) error {
	client, err := d.connector.ForNamespace()
	if err != nil {
		return err
	}
	removal := map[string]any{"name": podshape.DriverGate, "$patch": "delete"}
	patch, _ := json.Marshal(map[string]any{
		"metadata": map[string]any{"uid": instance},
		"spec":     map[string]any{"schedulingGates": []any{removal}},
	})
	_, err = apierr.Fetch(ctx, func() (*corev1.Pod, error) {
		return client.Pods().Patch(ctx, podName(driver), types.StrategicMergePatchType, patch, metav1.PatchOptions{})
	})
	return apierr.Wrap(err, "starting the driver of job %s", driver.Name)
}

// GetDriver implements [provider.JobRunner].
func (d *Drivers) GetDriver(ctx context.Context, driver provider.DriverRef) (provider.Node, error) {
	client, err := d.connector.ForNamespace()
	if err != nil {
		return provider.Node{}, err
	}
	pod, err := getPod(ctx, client, driver)
	if err != nil {
		return provider.Node{}, err
	}
	return nodeOf(pod), nil
}

// WatchDrivers implements [provider.JobRunner].
func (d *Drivers) WatchDrivers(ctx context.Context, job provider.JobRef, notify func(provider.Event)) error {
	client, err := d.connector.ForNamespace()
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(ctx)
	pods, events := client.Streaming.Pods(client.Namespace), queueapi.Events(client)
	cache := podcache.Start(ctx, pods, events, names.Job(job).Selector(names.ComponentDriver), addStateTags)
	defer cache.Wait()
	defer stop()
	return cache.Watch(ctx, notify)
}

// DeleteDriver implements [provider.JobRunner].
func (d *Drivers) DeleteDriver(ctx context.Context, driver provider.DriverRef, hurry bool) error {
	client, err := d.connector.ForNamespace()
	if err != nil {
		return err
	}
	var options metav1.DeleteOptions
	if hurry {
		options.GracePeriodSeconds = new(int64(1))
	}
	err = apierr.Retry(ctx, apierr.IsTransient, func() error {
		return client.Pods().Delete(ctx, podName(driver), options)
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return apierr.Wrap(err, "deleting the driver of job %s", driver.Name)
}

// DriverLog implements [provider.JobRunner].
func (d *Drivers) DriverLog(ctx context.Context, request provider.DriverLogRequest, out io.Writer) error {
	client, err := d.connector.ForNamespace()
	if err != nil {
		return err
	}
	pod, err := getPod(ctx, client, request.DriverRef)
	if err != nil || !hasLog(pod) {
		return err
	}
	options := &corev1.PodLogOptions{Container: podnode.Main(pod).Name, Follow: request.Follow, Timestamps: true}
	if !request.Since.IsZero() {
		options.SinceTime = &metav1.Time{Time: request.Since}
	}
	stream, err := client.Streaming.PodLog(ctx, client.Namespace, pod.Name, options)
	if err == nil {
		defer stream.Close()
		_, err = io.Copy(out, stream)
	}
	return apierr.Wrap(err, "reading the log of job %s", request.Name)
}

func podName(driver provider.DriverRef) string {
	return names.Job(driver.JobRef).Driver(driver.Attempt)
}

func getPod(ctx context.Context, client *kube.Client, driver provider.DriverRef) (*corev1.Pod, error) {
	pod, err := client.GetPod(ctx, podName(driver))
	return pod, apierr.Wrap(err, "reading the driver of job %s", driver.Name)
}
