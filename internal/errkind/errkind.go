// Package errkind converts the sentinel errors that an error wraps to names and back, so that they can cross a
// process boundary.
package errkind

import (
	"context"
	"errors"
	"slices"

	"github.com/podscale/podscale/provider"
)

// kinds is in order of precedence: if an error has several kinds, a caller should act on the first.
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

// Names returns the names of an error's kinds. The result is never nil, so JSON encodes it as a list.
func Names(err error) []string {
	names := []string{}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			names = append(names, kind.name)
		}
	}
	return names
}

// New returns an error with a message and the named kinds. It is the inverse of [Names], and ignores unknown names.
func New(message string, names []string) error {
	err := errors.New(message)
	for _, kind := range kinds {
		if slices.Contains(names, kind.name) {
			err = provider.Errorf(kind.err, "%w", err)
		}
	}
	return err
}
