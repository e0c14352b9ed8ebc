package plugin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

// kinds is in the order in which a caller should react.
var kinds = []struct {
	name string
	err  error
	code codes.Code
}{
	{"indeterminate", provider.ErrIndeterminate, codes.Unknown},
	{"invalid", provider.ErrInvalid, codes.InvalidArgument},
	{"denied", provider.ErrDenied, codes.PermissionDenied},
	{"no-capacity", provider.ErrNoCapacity, codes.ResourceExhausted},
	{"unavailable", provider.ErrUnavailable, codes.Unavailable},
	{"conflict", provider.ErrConflict, codes.Aborted},
	{"not-found", provider.ErrNotFound, codes.NotFound},
	{"unsupported", provider.ErrUnsupported, codes.Unimplemented},
	{"canceled", context.Canceled, codes.Canceled},
	{"deadline-exceeded", context.DeadlineExceeded, codes.DeadlineExceeded},
}

func toFailure(err error) *wire.Failure {
	if err == nil {
		return nil
	}
	failure := &wire.Failure{Message: strings.ToValidUTF8(err.Error(), "?")}
	for _, kind := range kinds {
		if errors.Is(err, kind.err) {
			failure.Kinds = append(failure.Kinds, kind.name)
		}
	}
	return failure
}

func fromFailure(failure *wire.Failure) error {
	if failure == nil {
		return nil
	}
	err := errors.New(failure.GetMessage())
	for _, kind := range kinds {
		if slices.Contains(failure.GetKinds(), kind.name) {
			err = provider.Errorf(kind.err, "%w", err)
		}
	}
	return err
}

func toStatus(err error) error {
	if err == nil {
		return nil
	}
	failure, code := toFailure(err), codes.Unknown
	for _, kind := range slices.Backward(kinds) {
		if errors.Is(err, kind.err) {
			code = kind.code
		}
	}
	detailed, detailErr := status.New(code, failure.GetMessage()).WithDetails(failure)
	if detailErr != nil {
		return err
	}
	return detailed.Err()
}

// errBroken marks a call that got no answer because the plugin's process went away.
var errBroken = errors.New("the provider plugin stopped")

func fromStatus(err error) error {
	s, ok := status.FromError(err)
	if err == nil || !ok {
		return err
	}
	for _, detail := range s.Details() {
		if failure, ok := detail.(*wire.Failure); ok {
			return fromFailure(failure)
		}
	}
	switch s.Code() {
	case codes.Unimplemented:
		return provider.Errorf(provider.ErrUnsupported, "the provider plugin is too old for this call: %s", s.Message())
	case codes.DeadlineExceeded:
		return provider.Errorf(provider.ErrUnavailable, "the provider did not answer in time: %w", context.DeadlineExceeded)
	case codes.Unavailable, codes.Canceled:
		return provider.Errorf(provider.ErrUnavailable, "%w: %s", errBroken, s.Message())
	}
	return provider.Errorf(provider.ErrInvalid, "calling the provider plugin: %s", s.Message())
}
