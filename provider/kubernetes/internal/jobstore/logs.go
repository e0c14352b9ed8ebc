package jobstore

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// ReadJobLog implements [provider.JobStore].
func (d *Documents) ReadJobLog(ctx context.Context, job provider.JobRef, number int) ([]byte, error) {
	client, err := d.connector.ForNamespace()
	if err != nil {
		return nil, err
	}
	secret, err := apierr.Fetch(ctx, func() (*corev1.Secret, error) {
		return client.Typed.Secrets(client.Namespace).Get(ctx, names.Job(job).Log(number), metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return secret.Data[names.ComponentJobLog], apierr.Wrap(err, "reading the stored log of job %s", job.Name)
}

// WriteJobLog implements [provider.JobStore]. It is a server-side apply, because a Role can limit that kind of creation
// to some names.
func (d *Documents) WriteJobLog(ctx context.Context, job provider.JobRef, number int, log []byte) error {
	client, err := d.connector.ForNamespace()
	if err != nil {
		return err
	}
	document, err := getDocument(ctx, client, job)
	if err != nil {
		return err
	}
	secret := apply.From(&corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:            names.Job(job).Log(number),
			Labels:          names.Job(job).Labels(names.ComponentJobLog),
			OwnerReferences: apply.OwnedBy(apply.ConfigMap, document),
		},
		Data: map[string][]byte{names.ComponentJobLog: log},
	})
	options := apply.Options{Ownership: apply.TakeFromAnyone, Retry: true}
	_, err = apply.ServerSide(ctx, client.Applier.Client(apply.Secret), secret.Unstructured, options)
	return apierr.Wrap(err, "storing the log of job %s", job.Name)
}
