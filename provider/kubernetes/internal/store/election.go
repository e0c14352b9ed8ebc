package store

import (
	"context"
	"time"

	"k8s.io/client-go/tools/leaderelection"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
	"github.com/podscale/podscale/provider/kubernetes/internal/names"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	renewPeriod   = time.Second
	// leaseRequestTimeout leaves time for another attempt, so that one request that hangs does not lose the lock.
	leaseRequestTimeout = renewDeadline / 3
	releaseTimeout      = 2 * time.Second
)

// Election implements the calls of [provider.Store] for the cluster's lock, with a Lease.
type Election struct {
	connector *kube.Connector
	onElected func(context.Context) error
}

// NewElection returns the election of the connector's cluster. Each new leader calls onElected before it starts work.
func NewElection(connector *kube.Connector, onElected func(context.Context) error) *Election {
	return &Election{connector: connector, onElected: onElected}
}

// Lead implements [provider.Store].
func (e *Election) Lead(ctx context.Context, holder string, work func(context.Context)) error {
	client, err := e.connector.ForCluster()
	if err != nil {
		return err
	}
	// The election does not end with ctx, because the lock must be held until work has returned.
	election, endElection := context.WithCancelCause(context.WithoutCancel(ctx))
	defer endElection(nil)
	lock := newLeaseLock(client, holder, endElection)
	won := make(chan context.Context, 1)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          lock,
		LeaseDuration: leaseDuration,
		RenewDeadline: renewDeadline,
		RetryPeriod:   renewPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(term context.Context) { won <- term },
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		return provider.Errorf(provider.ErrInvalid, "taking the cluster's lock: %w", err)
	}
	electionEnded := make(chan struct{})
	go func() {
		defer close(electionEnded)
		elector.Run(election)
	}()
	defer func() {
		endElection(nil)
		<-electionEnded
		if elector.IsLeader() {
			lock.release(ctx)
		}
	}()

	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-electionEnded:
	case term := <-won:
		if err := e.runTerm(ctx, term, work); err != nil {
			return err
		}
		if term.Err() == nil {
			return nil
		}
	}
	if cause := context.Cause(election); cause != nil {
		return cause
	}
	return provider.Errorf(provider.ErrUnavailable,
		"lost the lock of cluster %s: it could not be renewed for %s", client.Cluster, renewDeadline)
}

// runTerm runs work with a context that ends when ctx does, or when the lock is lost and term ends.
func (e *Election) runTerm(ctx, term context.Context, work func(context.Context)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	unregister := context.AfterFunc(term, cancel)
	defer unregister()
	if err := e.onElected(ctx); err != nil {
		return err
	}
	work(ctx)
	return nil
}

// Leader implements [provider.Store].
func (e *Election) Leader(ctx context.Context) (string, error) {
	client, err := e.connector.ForCluster()
	if err != nil {
		return "", err
	}
	return LeaderOf(ctx, client, client.Cluster)
}

// LeaderOf returns the holder of the lock of any cluster in the namespace, or "" if there is none.
//
// The holder's clock may differ from ours. So if the last renewal does not look recent, LeaderOf waits for the next
// one before it decides that the holder is gone.
func LeaderOf(ctx context.Context, client *kube.Client, cluster names.Cluster) (string, error) {
	const (
		recent       = 3 * renewPeriod
		maxClockSkew = 5 * time.Minute
	)
	first, err := readLease(ctx, client, cluster)
	age := time.Since(first.RenewTime.Time)
	if err != nil || first.HolderIdentity == "" || age > maxClockSkew {
		return "", err
	}
	if age.Abs() <= recent {
		return first.HolderIdentity, nil
	}
	for start := time.Now(); time.Since(start) <= recent; {
		time.Sleep(renewPeriod / 4)
		latest, err := readLease(ctx, client, cluster)
		if err != nil {
			return "", err
		}
		if latest.HolderIdentity == "" || !latest.RenewTime.Equal(&first.RenewTime) {
			return latest.HolderIdentity, nil
		}
	}
	return "", nil
}
