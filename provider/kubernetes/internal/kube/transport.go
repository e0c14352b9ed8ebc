package kube

import (
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/utils/clock"

	"github.com/podscale/podscale/internal/election"
	"github.com/podscale/podscale/internal/pause"
)

// shortestSleep is the least sleep of the machine after which its connections are taken to be dead.
const shortestSleep = 5 * time.Second

// transport is the last stop of every request before the network, so it is where a write's fence is checked.
type transport struct {
	next             http.RoundTripper
	guard            *election.Guard
	closeConnections func()

	lastRequest atomic.Pointer[time.Time]
	// serverAhead is how far the API server's clock is ahead of this machine's, to within a second.
	serverAhead atomic.Int64
}

func (t *transport) RoundTrip(request *http.Request) (response *http.Response, err error) {
	t.reconnectAfterSleep()
	send := func() (err error) {
		response, err = t.next.RoundTrip(request) //nolint:bodyclose // The caller closes it.
		return err
	}
	if request.Method == http.MethodGet {
		err = send()
	} else {
		err = t.guard.Write(request.Context(), send)
	}
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		t.serverAhead.Store(int64(time.Until(date)))
	}
	return response, nil
}

// reconnectAfterSleep spares a laptop that wakes the minutes in which its watches would look alive and report nothing.
func (t *transport) reconnectAfterSleep() {
	last := t.lastRequest.Swap(new(time.Now()))
	if last != nil && pause.SinceCountingSleep(clock.RealClock{}, *last)-time.Since(*last) > shortestSleep {
		t.closeConnections()
	}
}

// ServerTime returns the time by the API server's clock, as of its latest response. It may be up to a second early.
func (c *Client) ServerTime() time.Time {
	return time.Now().Add(time.Duration(c.transport.serverAhead.Load()))
}
