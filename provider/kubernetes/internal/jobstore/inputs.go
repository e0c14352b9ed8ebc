package jobstore

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/desired"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
	"github.com/podscale/podscale/provider/kubernetes/internal/podnode"
	"github.com/podscale/podscale/provider/kubernetes/internal/podshape"
	"github.com/podscale/podscale/provider/kubernetes/internal/settings"
)

// Admit stores a job's inputs, and gives the cluster's autoscaler its rights for the job.
//
// The first Secret of the inputs owns all else that the job has in the cluster, its drivers included, so that one
// deletion releases the job. The record owns that Secret, but not as its controller, since `up` would then prune it.
func Admit(ctx context.Context, client *kube.Client, record metav1.Object, setup provider.JobSetup) error {
	job := names.Job(setup.JobRef)
	var objects []settings.Object
	for index, part := range podshape.InputParts(setup.Inputs) {
		objects = append(objects, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: job.Inputs(index)},
			Immutable:  new(true),
			Data:       map[string][]byte{podshape.PartKey: part},
		})
	}
	subjects, err := autoscalerSubjects(ctx, client)
	if err != nil {
		return err
	}
	if len(subjects) > 0 {
		meta := metav1.ObjectMeta{Name: job.Rights()}
		role := rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: apply.Role.Name, Name: job.Rights()}
		objects = append(objects,
			&rbacv1.Role{ObjectMeta: meta, Rules: desired.JobRules(client.Cluster, setup)},
			&rbacv1.RoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: role},
		)
	}

	tags := job.Labels(names.ComponentJobInputs)
	tags[provider.TagCluster] = string(client.Cluster)
	owners := apply.OwnedBy(apply.ConfigMap, record)
	owners[0].Controller = nil
	for i, typed := range objects {
		object := apply.From(typed)
		object.CreateOnly = true
		object.MustOwn = true
		object.SetOwnerReferences(owners)
		podnode.SetTags(object, tags)
		_, live, err := client.Applier.Apply(ctx, object)
		if err != nil {
			return err
		}
		if i == 0 {
			owners = apply.OwnedBy(apply.Secret, live)
		}
	}
	return nil
}

// autoscalerSubjects returns the accounts of the autoscalers inside the cluster. One that runs elsewhere has the rights
// of its user.
func autoscalerSubjects(ctx context.Context, client *kube.Client) ([]rbacv1.Subject, error) {
	var subjects []rbacv1.Subject
	for _, component := range []string{podshape.AutoscalerComponent, names.ComponentSource} {
		name := client.Cluster.Own(component)
		live, err := client.Get(ctx, apply.RoleBinding, name)
		if apierrors.IsNotFound(err) {
			continue
		}
		var binding rbacv1.RoleBinding
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &binding)
		}
		if err != nil {
			return nil, apierr.Wrap(err, "reading %s", apply.RoleBinding.Describe(name))
		}
		subjects = append(subjects, binding.Subjects...)
	}
	return subjects, nil
}

// Owner returns the Secret that owns what a job has in its cluster, or [provider.ErrNotFound].
func Owner(ctx context.Context, client *kube.Client, job provider.JobRef) (metav1.Object, error) {
	secrets := client.Applier.Metadata.Resource(apply.Secret.GroupVersionResource).Namespace(client.Namespace)
	owner, err := apierr.Fetch(ctx, func() (*metav1.PartialObjectMetadata, error) {
		return secrets.Get(ctx, names.Job(job).Inputs(0), metav1.GetOptions{})
	})
	if err != nil {
		return nil, apierr.Wrap(err, "reading the inputs of job %s", job.Name)
	}
	return owner, nil
}

// Release undoes [Admit].
func Release(ctx context.Context, client *kube.Client, job provider.JobRef) error {
	owner, err := Owner(ctx, client, job)
	if err != nil {
		return unlessNotFound(err)
	}
	return client.Applier.Delete(ctx, apply.Secret, owner.GetName(), owner.GetUID())
}

func unlessNotFound(err error) error {
	if errors.Is(err, provider.ErrNotFound) {
		return nil
	}
	return err
}
