package provider

import "context"

// WithdrawableEnv names the variable that is set in the process of a node with [TagWithdrawable].
const WithdrawableEnv = "PODSCALE_WITHDRAWABLE"

// UnplacedTerminator is an optional interface for a provider that can remove a node before it gets a machine.
type UnplacedTerminator interface {
	// TerminateUnplaced terminates those of some nodes that have no machine, and returns the ids of those that have
	// one. The check and the termination are one step, so a node that it terminates never starts. It skips an id that
	// names no node. It fails with [ErrUnsupported], and changes nothing, if the back end cannot promise that.
	TerminateUnplaced(ctx context.Context, ids ...string) (placed []string, err error)
}
