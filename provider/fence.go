package provider

import "context"

// Fence holds the conditions under which a caller may write. It travels with the context of a call, so that the
// provider can check it just before each write: the caller may have been paused for hours since it made its decision.
//
// A provider that reports no [Record.Incarnation] and is no [Locker] ignores it.
type Fence struct {
	// Incarnation is that of the record which the caller has read, or empty if it found none.
	//
	// If it is set, and the cluster is gone or has another incarnation, then Create, Restore and the calls for the
	// record, the status and the lock fail with [ErrNotFound]. Teardown fails with [ErrConflict] at any record but
	// this one, also if Incarnation is empty.
	Incarnation string

	// Change is a new id for a call of Bootstrap, and LastChange is that of the record which the caller has read.
	// If Change is set, Bootstrap fails with [ErrConflict] as soon as the record is not that of Incarnation, or its
	// LastChange is neither of the two.
	Change, LastChange string

	// Holder and Term, if set, are those of a [Lock]. A write then waits until this provider has seen that lock
	// renewed in the last few seconds, and fails with [ErrUnavailable] if it is not.
	Holder string
	Term   int
}

type fenceKey struct{}

// WithFence returns a context whose calls are subject to a fence.
func WithFence(ctx context.Context, fence Fence) context.Context {
	return context.WithValue(ctx, fenceKey{}, fence)
}

// FenceOf returns the fence of a call, and whether it has one.
func FenceOf(ctx context.Context) (Fence, bool) {
	fence, fenced := ctx.Value(fenceKey{}).(Fence)
	return fence, fenced
}

// Lock is the state of a cluster's leader lock.
type Lock struct {
	// Holder is empty if the lock is free.
	Holder string
	// Term is raised by each holder that takes the lock.
	Term int
	// Version changes with every write. It is empty if someone has deleted the lock.
	Version string
}

// Locker is an optional interface for a [Provider] that lets its caller take and renew the lock of [Store.Lead] itself.
// An autoscaler that is stuck or paused then stops renewing it, and knows when it may have lost it.
type Locker interface {
	// ReadLock returns the lock, or [ErrNotFound] if the cluster is not up.
	ReadLock(ctx context.Context) (Lock, error)
	// SwapLock is a compare-and-swap: it stores lock if its Version is still the stored one, and otherwise fails with
	// [ErrConflict]. With an empty Version it makes the lock again.
	SwapLock(ctx context.Context, lock Lock) (Lock, error)
	// CatchUp makes later reads show the nodes that exist now, whoever created them. A new leader calls it first.
	CatchUp(ctx context.Context) error
}
