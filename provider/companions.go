package provider

import "context"

// Companions monitors and repairs a cluster's companions. A companion is a service or job, such as a database, that
// the cluster file's provider block runs beside the nodes. [Lifecycle.Bootstrap] starts them.
type Companions interface {
	// Companions returns the state of each companion, ordered by name. settings has the meaning of [Spec.Settings].
	Companions(ctx context.Context, settings []byte) ([]Companion, error)
	// Restore reapplies the spec's objects that someone else has changed or deleted. It returns the changes that it
	// made, even when it also returns an error. It does nothing if the last Bootstrap was given a different spec.
	Restore(ctx context.Context, spec Spec) ([]Change, error)
}

// Companion is the state of a service or job that runs beside the nodes.
type Companion struct {
	Name string `json:"name"`
	// Kind and Object are the kind and name of the object that runs the companion, as in a [Change].
	Kind   string `json:"kind,omitempty"`
	Object string `json:"object,omitempty"`
	// Address is where nodes reach the companion.
	Address   string             `json:"address,omitempty"`
	Ready     int                `json:"ready"`
	Wanted    int                `json:"wanted"`
	Condition CompanionCondition `json:"condition"`
	// Message says why the companion is not ready.
	Message string `json:"message,omitempty"`
	// Restarts counts the crashes of a failing companion. It is 0 if the process cannot be started at all.
	Restarts int `json:"restarts,omitempty"`
}

// CompanionCondition summarizes the health of a companion. Later releases may add conditions.
type CompanionCondition string

// The conditions of a companion.
const (
	CompanionStarting CompanionCondition = "starting"
	CompanionReady    CompanionCondition = "ready"
	// CompanionFailing means that the companion cannot start, or keeps crashing.
	CompanionFailing CompanionCondition = "failing"
	// CompanionComplete and CompanionFailed are the two outcomes of a job. CompanionExpired is a job whose time to
	// live has passed.
	CompanionComplete CompanionCondition = "complete"
	CompanionFailed   CompanionCondition = "failed"
	CompanionExpired  CompanionCondition = "expired"
	// CompanionMissing means that someone else has deleted the companion.
	CompanionMissing CompanionCondition = "missing"
	// CompanionExternal means that the companion is only an address: podscale does not run it.
	CompanionExternal CompanionCondition = "external"
)
