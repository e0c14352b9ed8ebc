package provider

import "context"

// Companions looks after what the provider block puts beside the nodes. [Lifecycle.Bootstrap] starts it.
type Companions interface {
	// Companions says how each is doing, ordered by name. settings is as in [Spec].
	Companions(ctx context.Context, settings []byte) ([]Companion, error)
	// Restore undoes what others have changed or deleted, and returns what it did, also beside an error.
	// It does nothing if the last Bootstrap was of another spec.
	Restore(ctx context.Context, spec Spec) ([]Change, error)
}

// Companion is the state of something that runs beside the nodes.
type Companion struct {
	Name string `json:"name"`
	// Kind and Object name what runs it, as a [Change] does.
	Kind   string `json:"kind,omitempty"`
	Object string `json:"object,omitempty"`
	// Address is where nodes reach it.
	Address   string             `json:"address,omitempty"`
	Ready     int                `json:"ready"`
	Wanted    int                `json:"wanted"`
	Condition CompanionCondition `json:"condition"`
	// Message says why it is not ready.
	Message string `json:"message,omitempty"`
	// Restarts counts the crashes of one that is failing. It is 0 if its process cannot even be started.
	Restarts int `json:"restarts,omitempty"`
}

// CompanionCondition is how a companion is doing. Later releases may add conditions.
type CompanionCondition string

// The conditions of a companion.
const (
	CompanionStarting CompanionCondition = "starting"
	CompanionReady    CompanionCondition = "ready"
	// CompanionFailing cannot start, or keeps crashing.
	CompanionFailing CompanionCondition = "failing"
	// CompanionComplete and CompanionFailed are a job's ends. CompanionExpired is a job past its time to live.
	CompanionComplete CompanionCondition = "complete"
	CompanionFailed   CompanionCondition = "failed"
	CompanionExpired  CompanionCondition = "expired"
	// CompanionMissing has been deleted by someone else.
	CompanionMissing CompanionCondition = "missing"
	// CompanionExternal is only an address.
	CompanionExternal CompanionCondition = "external"
)
