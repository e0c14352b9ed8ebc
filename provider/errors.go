package provider

import (
	"errors"
	"fmt"
)

// The kinds of error. Each tells the caller what to do next. Test for them with [errors.Is], which also works on an
// error that has come from a plugin.
var (
	// ErrIndeterminate means that a write may or may not have succeeded. Repeat it with the same request id.
	ErrIndeterminate = errors.New("indeterminate")
	// ErrInvalid means that the request is wrong. Do not repeat it.
	ErrInvalid = errors.New("invalid")
	// ErrDenied means that a permission or a credential is missing.
	ErrDenied = errors.New("denied")
	// ErrNoCapacity means that a quota or a limit is used up. Try another node type, or later.
	ErrNoCapacity = errors.New("no capacity")
	// ErrUnavailable means that the back end cannot answer now. Try again.
	ErrUnavailable = errors.New("unavailable")
	// ErrConflict means that the cluster's current state does not allow the call. If [Store.SwapRecord] returns it,
	// read the record and try again.
	ErrConflict = errors.New("conflict")
	// ErrNotFound means that the node, record or object does not exist in this cluster.
	ErrNotFound = errors.New("not found")
	// ErrUnsupported means that this provider does not implement the call.
	ErrUnsupported = errors.ErrUnsupported
)

// Errorf is like [fmt.Errorf], but the result also matches kind under [errors.Is]. The text of kind is not added to
// the message.
func Errorf(kind error, format string, args ...any) error {
	return &kindError{error: fmt.Errorf(format, args...), kind: kind}
}

type kindError struct {
	error
	kind error
}

func (e *kindError) Unwrap() []error { return []error{e.kind, e.error} }
