package access

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
)

// withOpenTimeout returns a context for a stream that must open in time, but may then last for as long as it likes.
// Calling opened turns the timeout off.
func withOpenTimeout(ctx context.Context) (_ context.Context, opened, cancel func()) {
	ctx, cancelWithCause := context.WithCancelCause(ctx)
	timer := time.AfterFunc(kube.RequestTimeout, func() {
		cancelWithCause(fmt.Errorf("the API server did not answer in %s", kube.RequestTimeout))
	})
	opened = func() { timer.Stop() }
	cancel = func() {
		timer.Stop()
		cancelWithCause(nil)
	}
	return ctx, opened, cancel
}

// causeOf replaces a stream's error with the reason why ctx ended, if it has.
func causeOf(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

// upgradeNotifier is a transport that calls upgraded when the server has switched to a streaming protocol.
type upgradeNotifier struct {
	next     http.RoundTripper
	upgraded func()
}

// RoundTrip also returns when the request's context ends, which client-go's upgrading transports do not.
func (n upgradeNotifier) RoundTrip(request *http.Request) (*http.Response, error) {
	var response *http.Response
	done := make(chan error, 1)
	go func() {
		var err error
		response, err = n.next.RoundTrip(request) //nolint:bodyclose // The caller closes the body.
		done <- err
	}()
	select {
	case err := <-done:
		if err == nil && response.StatusCode == http.StatusSwitchingProtocols {
			n.upgraded()
		}
		return response, err
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}
