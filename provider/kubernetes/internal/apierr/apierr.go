// Package apierr converts the API server's errors into those of package provider, and retries transient failures.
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

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

// retryTimeout is how long a call is retried.
const retryTimeout = 20 * time.Second

// transientForbidden matches the 403 responses that last only until a controller has set up a new quota or namespace.
var transientForbidden = regexp.MustCompile(`status unknown for quota|serviceaccount "default" not found`)

// signInFailure matches the errors of client-go's exec plugins and of its oidc provider, which have no type.
var signInFailure = regexp.MustCompile(`getting credentials|oidc: |id[-_]token|ID Token|failed to refresh token`)

// Wrap prefixes err with what was being done, and gives it the kind of error, such as [provider.ErrDenied], that tells
// the caller how to react. It returns nil for nil.
func Wrap(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	doing := fmt.Sprintf(format, args...)
	if errors.Is(err, context.Canceled) {
		return fmt.Errorf("%s: %w", doing, context.Canceled)
	}
	if errors.Is(err, election.ErrNotHeld) {
		return fmt.Errorf("%s: %w", doing, election.ErrNotHeld)
	}
	kind := kindOf(err)
	if transport, ok := errors.AsType[*url.Error](err); ok {
		server := "the API server"
		if address, err := url.Parse(transport.URL); err == nil {
			server += " at " + address.Host
		}
		if kind == provider.ErrDenied { //nolint:errorlint // kindOf returns the sentinel itself, never a wrapped one.
			return provider.Errorf(kind, "%s: cannot sign in to %s: %w", doing, server, transport.Err)
		}
		return provider.Errorf(kind, "%s: cannot reach %s: %w", doing, server, transport.Err)
	}
	if apierrors.IsUnauthorized(err) {
		return provider.Errorf(kind,
			"%s: the API server does not accept these credentials; sign in again: %w", doing, err)
	}
	if code(err) != 0 && strings.Contains(err.Error(), "fsGroup") {
		return provider.Errorf(kind, "%s: %w; %s", doing, err, fsGroupAdvice)
	}
	return provider.Errorf(kind, "%s: %w", doing, err)
}

// fsGroupAdvice is for a namespace that refuses fixed ids, as OpenShift's do.
const fsGroupAdvice = "podscale gives an fsGroup to pods that write to its claims; to remove that, add " +
	"{replace_nodes: false, patch: {spec: {securityContext: {fsGroup: null}}}} to provider.patches"

func kindOf(err error) error {
	switch {
	case OverQuota(err):
		return provider.ErrNoCapacity
	case isTemporaryRejection(err):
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

// code returns the HTTP status of the API server's response, or 0 if there was no response.
func code(err error) int32 {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code
	}
	return 0
}

// OverQuota reports whether a ResourceQuota rejected a request. Only the message distinguishes this from other 403s.
func OverQuota(err error) bool {
	return apierrors.IsForbidden(err) && strings.Contains(err.Error(), "exceeded quota")
}

func isTemporaryRejection(err error) bool {
	if apierrors.IsForbidden(err) && transientForbidden.MatchString(err.Error()) {
		return true
	}
	return apierrors.IsTooManyRequests(err)
}

// badCredentials reports whether the server's certificate is not trusted, or a credential plugin has failed.
func badCredentials(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	if transport, ok := errors.AsType[*url.Error](err); ok {
		err = transport.Err // The URL holds users' names, which must not be taken for a message.
	}
	return untrusted || code(err) == 0 && signInFailure.MatchString(err.Error())
}

// MayHaveSucceeded reports whether a write that failed with err could still have taken effect.
func MayHaveSucceeded(err error) bool {
	if err == nil || badCredentials(err) || errors.Is(err, election.ErrNotHeld) {
		return false
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		return false
	}
	return code(err) == 0 || code(err) >= 500
}

// IsTransient reports whether the same call is likely to succeed in a moment. It is false if the server cannot be
// reached or the call timed out, because the caller should learn of that without further delay.
func IsTransient(err error) bool {
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return false
	}
	return MayHaveSucceeded(err) || isTemporaryRejection(err)
}

// IsTransientOrConflict is like [IsTransient], but also accepts a conflict. Parallel writes cause conflicts when they
// update the same ResourceQuota.
func IsTransientOrConflict(err error) bool { return IsTransient(err) || apierrors.IsConflict(err) }

// IsRejected reports whether the server itself has refused a write, in a way that a retry will not change.
func IsRejected(err error) bool { return code(err) >= 400 && !IsTransientOrConflict(err) }

// Retry repeats a call with exponential back-off, for as long as it fails with an error that retryable accepts.
// After retryTimeout, or when ctx ends, it returns the call's last error.
func Retry(ctx context.Context, retryable func(error) bool, call func() error) error {
	backoff := wait.Backoff{Duration: 25 * time.Millisecond, Factor: 2, Jitter: 1, Steps: 7}
	start := time.Now()
	for {
		err := call()
		if err == nil || !retryable(err) || time.Since(start) > retryTimeout {
			return err
		}
		delay := backoff.Step()
		if !pause.For(ctx, delay) {
			return err
		}
	}
}

// Fetch retries an idempotent call on transient failures, and returns its result.
func Fetch[T any](ctx context.Context, call func() (T, error)) (result T, err error) {
	err = Retry(ctx, IsTransient, func() error {
		result, err = call()
		return err
	})
	return result, err
}
