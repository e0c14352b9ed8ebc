package store

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"
	"k8s.io/utils/ptr"

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

const closeTimeout = 2 * time.Second

// Lock implements [provider.Locker], and the calls of [provider.Store] for the cluster's lock, with a Lease.
type Lock struct {
	connector *kube.Connector
	catchUp   func(context.Context) error
	// last is the Lease as it was last seen, so that a renewal takes one request.
	last atomic.Pointer[coordinationv1.Lease]
}

// NewLock returns the lock of the connector's cluster.
func NewLock(connector *kube.Connector, catchUp func(context.Context) error) *Lock {
	return &Lock{connector: connector, catchUp: catchUp}
}

// CatchUp implements [provider.Locker].
func (l *Lock) CatchUp(ctx context.Context) error { return l.catchUp(ctx) }

// ReadLock implements [provider.Locker].
func (l *Lock) ReadLock(ctx context.Context) (provider.Lock, error) {
	client, err := l.connector.ForCluster()
	if err != nil {
		return provider.Lock{}, err
	}
	lease, err := getLease(ctx, client)
	if err == nil && (lease == nil || mayBeOfAnotherIncarnation(ctx, lease)) {
		_, err = GetRecord(ctx, client)
	}
	if lease == nil || err != nil {
		return provider.Lock{}, err
	}
	l.last.Store(lease)
	return lockOf(lease), nil
}

// SwapLock implements [provider.Locker].
func (l *Lock) SwapLock(ctx context.Context, lock provider.Lock) (provider.Lock, error) {
	client, err := l.connector.ForCluster()
	if err != nil {
		return provider.Lock{}, err
	}
	return client.Guard.Swap(ctx, lock, func() (provider.Lock, error) {
		lease, err := l.leaseAt(ctx, client, lock.Version)
		if err != nil {
			return provider.Lock{}, err
		}
		setLock(lease, lock)
		// An update also creates a Lease that is missing, and unlike a create, a Role can allow that for one name.
		// It fails if the Lease that it names by UID is gone, or if it names none and there is one.
		stored, err := client.Leases().Update(ctx, lease, metav1.UpdateOptions{})
		switch {
		case err == nil:
			l.last.Store(stored)
			return lockOf(stored), nil
		case lock.Version == "" && apierrors.IsInvalid(err):
			return provider.Lock{}, errLockChanged
		case lock.Version == "" && apierrors.IsForbidden(err):
			return provider.Lock{}, fmt.Errorf("%w; `podscale up` makes it again",
				apierr.Wrap(err, "someone has deleted lease/%s, and making it again failed", lease.Name))
		}
		return provider.Lock{}, apierr.Wrap(err, "taking the cluster's lock")
	})
}

var errLockChanged = provider.Errorf(provider.ErrConflict, "the cluster's lock has changed")

// leaseAt returns a copy of the Lease at a version, or a new Lease for the empty version.
func (l *Lock) leaseAt(ctx context.Context, client *kube.Client, version string) (*coordinationv1.Lease, error) {
	if version == "" {
		record, err := GetRecord(ctx, client)
		if err != nil {
			return nil, err
		}
		lease := &coordinationv1.Lease{}
		makeOwn(lease, client, names.ComponentLock, record)
		return lease, nil
	}
	lease := l.last.Load()
	if lease == nil || lease.ResourceVersion != version {
		var err error
		lease, err = getLease(ctx, client)
		if err != nil {
			return nil, err
		}
	}
	if lease == nil || lease.ResourceVersion != version {
		return nil, errLockChanged
	}
	return lease.DeepCopy(), nil
}

// ReleaseIfHeld frees the lock of a host that has gone without doing so, which spares a standby the wait.
func (l *Lock) ReleaseIfHeld() {
	if l.last.Load() == nil {
		return
	}
	client, _ := l.connector.ForCluster() // It has read the Lease, so it has connected.
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	election.Release(ctx, l, clock.RealClock{}, client.Guard.Held())
}

func lockOf(lease *coordinationv1.Lease) provider.Lock {
	return provider.Lock{
		Holder:  ptr.Deref(lease.Spec.HolderIdentity, ""),
		Term:    int(ptr.Deref(lease.Spec.LeaseTransitions, 0)),
		Version: lease.ResourceVersion,
	}
}

// setLock fills the Lease in as client-go's leaderelection does, which an older podscale uses on the same Lease.
func setLock(lease *coordinationv1.Lease, lock provider.Lock) {
	now := metav1.NowMicro()
	if lockOf(lease).Term != lock.Term {
		lease.Spec.AcquireTime = &now
	}
	lease.Spec.RenewTime = &now
	lease.Spec.HolderIdentity = &lock.Holder
	lease.Spec.LeaseTransitions = new(int32(lock.Term))
	lease.Spec.LeaseDurationSeconds = new(int32(election.Duration.Seconds()))
}

// getLease returns nil if the cluster has no Lease.
func getLease(ctx context.Context, client *kube.Client) (*coordinationv1.Lease, error) {
	lease, err := apierr.Fetch(ctx, func() (*coordinationv1.Lease, error) {
		return client.Leases().Get(ctx, client.Cluster.Own(names.ComponentLock), metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, apierr.Wrap(err, "reading the cluster's lock")
	}
	return lease, nil
}
