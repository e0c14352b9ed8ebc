package provider

import (
	"errors"
	"fmt"
)

// Errors are named for what the caller does next. Test for them with [errors.Is]; they survive the plugin's wire.
var (
	// ErrIndeterminate means that a write may have landed. Repeat it with the same request id.
	ErrIndeterminate = errors.New("indeterminate")
	// ErrInvalid means that the request is wrong. Do not repeat it.
	ErrInvalid = errors.New("invalid")
	// ErrDenied means that a right or a credential is missing.
	ErrDenied = errors.New("denied")
	// ErrNoCapacity means that a quota or a limit is used up. Try another node type, or later.
	ErrNoCapacity = errors.New("no capacity")
	// ErrUnavailable means that the back end cannot answer now. Try again.
	ErrUnavailable = errors.New("unavailable")
	// ErrConflict means that the cluster's state does not allow this. After SwapRecord, read the record and try again.
	ErrConflict = errors.New("conflict")
	// ErrNotFound means that the cluster has no such thing.
	ErrNotFound = errors.New("not found")
	// ErrUnsupported means that this provider does not have the call.
	ErrUnsupported = errors.ErrUnsupported
)

// Errorf formats an error that is also of the given kind, without adding its name to its text.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{error: fmt.Errorf(format, args...), kind: kind}
}

type kindError struct {
	error
	kind error
}

func (e *kindError) Unwrap() []error { return []error{e.kind, e.error} }
