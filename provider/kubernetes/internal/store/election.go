package store

import (
	"bytes"
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/apply"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

// recentRenewal is the greatest age of a Lease whose holder is taken to be alive. It allows for one lost renewal, and
// for the API server's times being in whole seconds.
const recentRenewal = 4 * time.Second

// Lead implements [provider.Store].
func (l *Lock) Lead(ctx context.Context, holder string, work func(context.Context)) error {
	client, err := l.connector.ForCluster()
	if err != nil {
		return err
	}
	candidate := election.Candidate{
		Locker: l,
		Holder: holder,
		Clock:  clock.RealClock{},
		// Only the host can tell from the record whether the Lease has gone because the cluster is going.
		MayRecreate: func(context.Context) error {
			return provider.Errorf(provider.ErrNotFound,
				"lease/%s is gone; `podscale up` makes it again", client.Cluster.Own(names.ComponentLock))
		},
	}
	var catchUpErr error
	err = candidate.Lead(ctx, func(ctx context.Context, _ *election.Term) {
		catchUpErr = l.CatchUp(ctx)
		if catchUpErr == nil {
			work(ctx)
		}
	})
	return errors.Join(err, catchUpErr)
}

// Leader implements [provider.Store]. If the last renewal is not recent, it waits until the next one comes, or until
// the holder can no longer be acting.
func (l *Lock) Leader(ctx context.Context) (string, error) {
	client, err := l.connector.ForCluster()
	if err != nil {
		return "", err
	}
	for {
		lease, err := getLease(ctx, client)
		if lease == nil || holderOf(lease) == "" {
			return "", err
		}
		switch age := ageOf(client, lease); {
		case age <= recentRenewal:
			return holderOf(lease), nil
		case age > election.GoneAfter+time.Second:
			return "", nil
		}
		if !pause.For(ctx, election.RenewPeriod/4) {
			return "", ctx.Err()
		}
	}
}

// Leaders returns, by the name of its Lease, the holder of each lock in the namespace that was renewed recently.
func Leaders(ctx context.Context, client *kube.Client) (map[types.NamespacedName]string, error) {
	options := metav1.ListOptions{LabelSelector: names.LabelComponent + "=" + names.ComponentLock}
	leases, err := apierr.Fetch(ctx, func() (*coordinationv1.LeaseList, error) {
		return client.Leases().List(ctx, options)
	})
	if err != nil {
		return nil, apierr.Wrap(err, "reading the clusters' locks")
	}
	leaders := map[types.NamespacedName]string{}
	for i := range leases.Items {
		if lease := &leases.Items[i]; ageOf(client, lease) <= recentRenewal {
			leaders[types.NamespacedName{Namespace: lease.Namespace, Name: lease.Name}] = holderOf(lease)
		}
	}
	return leaders, nil
}

// holderOf returns "" for a Lease that no process is known to hold.
func holderOf(lease *coordinationv1.Lease) string {
	if holder := lockOf(lease).Holder; holder != election.Unknown {
		return holder
	}
	return ""
}

// ageOf returns how long ago a Lease was renewed, by the API server's clock alone: the holder's, which wrote renewTime,
// may be far from ours. The API server notes when each field was last written. That says nothing if another than
// podscale wrote it, as when a backup is restored.
func ageOf(client *kube.Client, lease *coordinationv1.Lease) time.Duration {
	var renewed time.Time
	if lease.Spec.RenewTime != nil {
		renewed = lease.Spec.RenewTime.Time
	}
	for _, entry := range lease.ManagedFields {
		isRenewal := entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:renewTime"`))
		if isRenewal && entry.Manager == apply.Manager && entry.Time != nil {
			renewed = entry.Time.Time
		}
	}
	return client.ServerTime().Sub(renewed).Abs()
}
