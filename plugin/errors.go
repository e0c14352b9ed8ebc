package plugin

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/podscale/podscale/internal/errkind"
	"github.com/podscale/podscale/plugin/internal/wire"
	"github.com/podscale/podscale/provider"
)

// grpcCodes maps each kind of error to a gRPC code, for hosts that do not read the details of a status.
var grpcCodes = map[string]codes.Code{
	"invalid":           codes.InvalidArgument,
	"denied":            codes.PermissionDenied,
	"no-capacity":       codes.ResourceExhausted,
	"unavailable":       codes.Unavailable,
	"conflict":          codes.Aborted,
	"not-found":         codes.NotFound,
	"unsupported":       codes.Unimplemented,
	"canceled":          codes.Canceled,
	"deadline-exceeded": codes.DeadlineExceeded,
}

func toFailure(err error) *wire.Failure {
	if err == nil {
		return nil
	}
	return &wire.Failure{Message: strings.ToValidUTF8(err.Error(), "?"), Kinds: errkind.Names(err)}
}

func fromFailure(failure *wire.Failure) error {
	if failure == nil {
		return nil
	}
	return errkind.New(failure.GetMessage(), failure.GetKinds())
}

// toStatus converts a provider's error to a gRPC status whose details hold the error's message and kinds.
func toStatus(err error) error {
	if err == nil {
		return nil
	}
	failure := toFailure(err)
	code := codes.Unknown
	if len(failure.Kinds) > 0 {
		code = cmp.Or(grpcCodes[failure.Kinds[0]], code)
	}
	detailed, detailErr := status.New(code, failure.GetMessage()).WithDetails(failure)
	if detailErr != nil {
		return err
	}
	return detailed.Err()
}

// errPluginStopped marks a call that got no response because the plugin's process went away.
var errPluginStopped = errors.New("the provider plugin stopped")

// fromStatus is the inverse of toStatus. A status with no Failure in its details came from gRPC itself and not from
// the provider, so it is classified by its code.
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
		return provider.Errorf(provider.ErrUnsupported,
			"the provider plugin is too old for this call: %s", s.Message())
	case codes.DeadlineExceeded:
		return provider.Errorf(provider.ErrUnavailable,
			"the provider did not answer in time: %w", context.DeadlineExceeded)
	case codes.Unavailable, codes.Canceled:
		return provider.Errorf(provider.ErrUnavailable, "%w: %s", errPluginStopped, s.Message())
	}
	return provider.Errorf(provider.ErrInvalid, "calling the provider plugin: %s", s.Message())
}
