package framework

import "context"

// UsageReporter is an optional interface for a [Session] that can tell whether anything uses the cluster.
type UsageReporter interface {
	Usage(ctx context.Context) (Usage, error)
}

// Usage is a head's answer about what uses the cluster.
type Usage struct {
	// Users names each thing that uses the cluster now, such as a driver. A name is fit for the status, so it has no
	// command line, which could hold a secret.
	Users []string
	// Mark is the same in two answers only if nothing has used the cluster between them.
	Mark string
}
