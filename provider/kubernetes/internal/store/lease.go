package store

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

type leaseRecord = resourcelock.LeaderElectionRecord

// leaseLock is client-go's LeaseLock with three changes. It never creates the Lease, because that would bring the
// Lease back after a teardown. It gives each request a timeout. And it aborts the election on an error that retrying
// cannot fix.
type leaseLock struct {
	*resourcelock.LeaseLock
	abort func(error)
}

func newLeaseLock(client *kube.Client, holder string, abort func(error)) leaseLock {
	return leaseLock{
		LeaseLock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: client.Namespace, Name: client.Cluster.Own(names.ComponentLock)},
			Client:     client.Typed.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: holder},
		},
		abort: abort,
	}
}

func (l leaseLock) Create(context.Context, leaseRecord) error {
	err := provider.Errorf(provider.ErrNotFound, "lease/%s is gone; `podscale up` makes it again", l.LeaseMeta.Name)
	l.abort(err)
	return err
}

func (l leaseLock) Get(ctx context.Context) (*leaseRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseRequestTimeout)
	defer cancel()
	record, raw, err := l.LeaseLock.Get(ctx)
	l.abortIfForbidden(err)
	return record, raw, err
}

func (l leaseLock) Update(ctx context.Context, record leaseRecord) error {
	ctx, cancel := context.WithTimeout(ctx, leaseRequestTimeout)
	defer cancel()
	err := l.LeaseLock.Update(ctx, record)
	l.abortIfForbidden(err)
	return err
}

func (l leaseLock) abortIfForbidden(err error) {
	if apierrors.IsForbidden(err) {
		l.abort(apierr.Wrap(err, "taking the cluster's lock"))
	}
}

// release frees the lock for the next holder, even if ctx has ended. If that fails, the Lease expires by itself.
func (l leaseLock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	_ = apierr.Retry(ctx, apierr.IsTransientOrConflict, func() error {
		record, _, err := l.Get(ctx)
		if err != nil || record.HolderIdentity != l.Identity() {
			return err
		}
		record.HolderIdentity = ""
		return l.Update(ctx, *record)
	})
}

// readLease returns an empty record if the cluster has no Lease.
func readLease(ctx context.Context, client *kube.Client, cluster names.Cluster) (leaseRecord, error) {
	leases := client.Typed.CoordinationV1().Leases(client.Namespace)
	lease, err := apierr.Fetch(ctx, func() (*coordinationv1.Lease, error) {
		return leases.Get(ctx, cluster.Own(names.ComponentLock), metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return leaseRecord{}, nil
	}
	if err != nil {
		return leaseRecord{}, apierr.Wrap(err, "reading the cluster's lock")
	}
	return *resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec), nil
}
