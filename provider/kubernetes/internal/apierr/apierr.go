// Package apierr turns the API server's answers into the contract's errors, and repeats what is worth repeating.
package apierr

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// patience is how long a call is repeated while the server says "not now".
const patience = 20 * time.Second

var passingRefusal = regexp.MustCompile(`status unknown for quota|serviceaccount "default" not found`)

// Wrap says what was being done, and gives err the kind that tells a caller how to react.
func Wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	doing := fmt.Sprintf(format, args...)
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%s: %w", doing, context.Canceled)
	}
	kind := kindOf(err)
	if transport, ok := errors.AsType[*url.Error](err); ok {
		server := "the API server"
		if address, err := url.Parse(transport.URL); err == nil {
			server += " at " + address.Host
		}
		if kind == provider.ErrDenied { //nolint:errorlint // a kind, not a chain
			return provider.Errorf(kind, "%s: cannot sign in to %s: %w", doing, server, transport.Err)
		}
		return provider.Errorf(kind, "%s: cannot reach %s: %w", doing, server, transport.Err)
	}
	if apierrors.IsUnauthorized(err) {
		return provider.Errorf(kind, "%s: the API server does not accept these credentials; sign in again: %w", doing, err)
	}
	return provider.Errorf(kind, "%s: %w", doing, err)
}

func kindOf(err error) error {
	switch {
	case OverQuota(err):
		return provider.ErrNoCapacity
	case refusedForNow(err):
		return provider.ErrUnavailable
	case apierrors.IsForbidden(err), apierrors.IsUnauthorized(err), badCredentials(err):
		return provider.ErrDenied
	case apierrors.IsNotFound(err):
		return provider.ErrNotFound
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return provider.ErrConflict
	case code(err) >= 400 && code(err) < 500 && code(err) != http.StatusGone:
		return provider.ErrInvalid
	}
	return provider.ErrUnavailable
}

func code(err error) int32 {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code
	}
	return 0
}

// OverQuota reports a refusal by a ResourceQuota, which only its message tells from other refusals.
func OverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

func refusedForNow(err error) bool {
	return apierrors.IsTooManyRequests(err) || apierrors.IsForbidden(err) && passingRefusal.MatchString(err.Error())
}

func badCredentials(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return untrusted || code(err) == 0 && strings.Contains(err.Error(), "getting credentials")
}

// MayHaveSucceeded reports whether a write that failed with err could still have taken effect.
func MayHaveSucceeded(err error) bool {
	if err == nil || badCredentials(err) {
		return false
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return false
	}
	return code(err) == 0 || code(err) >= 500
}

// IsTransient reports whether the same call may well succeed in a moment. A server that cannot be
// reached, or that lets a call run out of time, is not waited for: the caller should hear of it.
func IsTransient(err error) bool {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return false
	}
	return MayHaveSucceeded(err) || refusedForNow(err)
}

// Retry repeats a call, ever more slowly, while it fails in a way that worthRepeating accepts.
func Retry(ctx context.Context, worthRepeating func(error) bool, call func() error) error {
	backoff := wait.Backoff{Duration: 25 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 7}
	for start := time.Now(); ; {
		err := call()
		if err == nil || !worthRepeating(err) || time.Since(start) > patience || !pause.For(ctx, backoff.Step()) {
			return err
		}
	}
}

// Fetch repeats an idempotent call through passing failures, and returns its result.
func Fetch[T any](ctx context.Context, call func() (T, error)) (result T, err error) {
	err = Retry(ctx, IsTransient, func() error {
		result, err = call()
		return err
	})
	return result, err
}

// IsTransientOrConflict is [IsTransient], and also a conflict: parallel writes collide on a quota's object.
func IsTransientOrConflict(err error) bool { return IsTransient(err) || apierrors.IsConflict(err) }

// Refused reports whether the server itself turned a write down for good.
func Refused(err error) bool { return code(err) >= 400 && !IsTransientOrConflict(err) }
