// Package errkind names the kinds of an error, for other processes to read.
package errkind

import (
	"context"
	"errors"
	"slices"

	"github.com/podscale/podscale/provider"
)

// kinds is in the order in which a caller should react.
var kinds = []struct {
	name string
	err  error
}{
	{"indeterminate", provider.ErrIndeterminate},
	{"invalid", provider.ErrInvalid},
	{"denied", provider.ErrDenied},
	{"no-capacity", provider.ErrNoCapacity},
	{"unavailable", provider.ErrUnavailable},
	{"conflict", provider.ErrConflict},
	{"not-found", provider.ErrNotFound},
	{"unsupported", provider.ErrUnsupported},
	{"canceled", context.Canceled},
	{"deadline-exceeded", context.DeadlineExceeded},
}

// Names lists an error's kinds. It is never nil.
func Names(err error) []string {
	names := []string{}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			names = append(names, kind.name)
		}
	}
	return names
}

// New is the inverse of [Names]. It passes over names that it does not know.
func New(message string, names []string) error {
	err := errors.New(message)
	for _, kind := range kinds {
		if slices.Contains(names, kind.name) {
			err = provider.Errorf(kind.err, "%w", err)
		}
	}
	return err
}
