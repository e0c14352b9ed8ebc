package kubernetes

import (
	"context"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	renewPeriod   = time.Second
	// lockRequest leaves time for another try, so that one request that hangs does not lose the lock.
	lockRequest = renewDeadline / 3
)

// bootstrappedLock never makes the Lease, which would bring it back after a teardown.
// It ends the election on a failure that waiting cannot mend.
type bootstrappedLock struct {
	*resourcelock.LeaseLock
	giveUp func(error)
}

func (l bootstrappedLock) Create(context.Context, resourcelock.LeaderElectionRecord) error {
	err := provider.Errorf(provider.ErrNotFound, "lease/%s is gone; `podscale up` makes it again", l.LeaseMeta.Name)
	l.giveUp(err)
	return err
}

func (l bootstrappedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, lockRequest)
	defer cancel()
	record, raw, err := l.LeaseLock.Get(ctx)
	return record, raw, l.check(err)
}

func (l bootstrappedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	ctx, cancel := context.WithTimeout(ctx, lockRequest)
	defer cancel()
	return l.check(l.LeaseLock.Update(ctx, record))
}

func (l bootstrappedLock) check(err error) error {
	if apierrors.IsForbidden(err) {
		l.giveUp(apierr.Wrap(err, "taking the cluster's lock"))
	}
	return err
}

func (p *podProvider) Lead(ctx context.Context, holder string, work func(context.Context)) error {
	c, err := p.open()
	if err != nil {
		return err
	}
	// The election outlasts ctx: the lock must be held until work has returned.
	election, end := context.WithCancelCause(context.WithoutCancel(ctx))
	defer end(nil)
	lock := bootstrappedLock{giveUp: end, LeaseLock: &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: p.cluster.Own(componentLock)},
		Client:    c.typed.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: holder},
	}}
	won, over := make(chan context.Context, 1), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lock, LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: renewPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return provider.Errorf(provider.ErrInvalid, "taking the cluster's lock: %w", err)
	}
	go func() {
		defer close(over)
		elector.Run(election)
	}()
	defer func() {
		end(nil)
		<-over
		if elector.IsLeader() {
			release(ctx, lock)
		}
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-over:
	case term := <-won:
		working, stop := context.WithCancel(ctx)
		defer stop()
		defer context.AfterFunc(term, stop)()
		// A watch that lags could hide what the last leader has just created.
		if cache := p.startedCache(); cache != nil {
			if err := cache.CatchUp(working); err != nil {
				return err
			}
		}
		if work(working); term.Err() == nil {
			return nil
		}
	}
	if cause := context.Cause(election); cause != nil {
		return cause
	}
	return provider.Errorf(provider.ErrUnavailable, "lost the lock of cluster %s: it could not be renewed for %s", p.cluster, renewDeadline)
}

// release frees the lock for the next holder. If it fails, the lock lapses by itself.
func release(ctx context.Context, lock bootstrappedLock) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_ = apierr.Retry(ctx, apierr.IsTransientOrConflict, func() error {
		record, _, err := lock.Get(ctx)
		if err != nil || record.HolderIdentity != lock.Identity() {
			return err
		}
		record.HolderIdentity = ""
		return lock.Update(ctx, *record)
	})
}

func (p *podProvider) Leader(ctx context.Context) (string, error) {
	c, err := p.open()
	if err != nil {
		return "", err
	}
	return c.leader(ctx, p.cluster.Own(componentLock))
}

// leader does not trust two clocks to agree: a lock that looks a little stale is watched for its next renewal.
func (c *connection) leader(ctx context.Context, name string) (string, error) {
	const fresh, longestSkew = 3 * renewPeriod, 5 * time.Minute
	first, err := c.lockRecord(ctx, name)
	age := time.Since(first.RenewTime.Time)
	if err != nil || first.HolderIdentity == "" || age > longestSkew {
		return "", err
	}
	latest := first
	for began := time.Now(); age.Abs() > fresh && latest.RenewTime.Equal(&first.RenewTime) && latest.HolderIdentity != ""; {
		if time.Since(began) > fresh {
			return "", nil
		}
		time.Sleep(renewPeriod / 4)
		if latest, err = c.lockRecord(ctx, name); err != nil {
			return "", err
		}
	}
	return latest.HolderIdentity, nil
}

func (c *connection) lockRecord(ctx context.Context, name string) (record resourcelock.LeaderElectionRecord, err error) {
	lease, err := apierr.Fetch(ctx, func() (*coordinationv1.Lease, error) {
		return c.typed.CoordinationV1().Leases(c.namespace).Get(ctx, name, metav1.GetOptions{})
	})
	if apierrors.IsNotFound(err) {
		return record, nil
	} else if err != nil {
		return record, apierr.Wrap(err, "reading the cluster's lock")
	}
	return *resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec), nil
}
