package provider

import (
	"context"
	"time"
)

// MaxEvidence is the most bytes that [EvidenceKeeper.WriteEvidence] is given.
const MaxEvidence = 512 << 10

// EvidenceKeeper is an optional interface for a [Provider] that can keep the output of failed nodes after they have
// gone. A plugin's client always has it, and returns [ErrUnsupported] if the provider in the plugin does not.
//
// The evidence is one document, which is opaque to the provider. Since output can hold secrets, the provider must
// store it as it would a password. [Lifecycle.Teardown] removes it.
type EvidenceKeeper interface {
	// LastOutput returns the end of what a node's failed process wrote, up to some number of lines. If no process has
	// failed, it takes the one that runs. Together with an error, it returns what it could find out nevertheless.
	LastOutput(ctx context.Context, id string, lines int) (Output, error)
	// ReadEvidence returns what WriteEvidence last stored. The result is empty if nothing has been stored.
	ReadEvidence(ctx context.Context) ([]byte, error)
	// WriteEvidence replaces the stored evidence. It fails with [ErrNotFound] if the cluster is not up.
	WriteEvidence(ctx context.Context, evidence []byte) error
}

// Output is the end of what one process of a node wrote.
type Output struct {
	// Container names the container of the process. It is empty if none has started.
	Container string
	// ExitCode is nil, and Ended is zero, while the process runs.
	ExitCode *int
	Ended    time.Time
	Lines    []OutputLine
}

// OutputLine is one line of an [Output], without its line break. The provider may shorten a very long line.
type OutputLine struct {
	// At is when the line was written, by the same clock as [Output.Ended]. It is zero if that is not known.
	At   time.Time
	Text string
}
