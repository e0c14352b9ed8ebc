package access

import (
	"net/http"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // spdy.Upgrader still uses this package's types.
	"k8s.io/client-go/transport/spdy"
)

// exitStatusWatcher wraps an SPDY upgrader to find out whether the kubelet sent a command's exit status, which comes on
// the error stream. client-go cannot tell: it takes an error stream that ends empty for success.
type exitStatusWatcher struct {
	spdy.Upgrader
	connected atomic.Bool
	received  atomic.Bool
}

func (w *exitStatusWatcher) NewConnection(response *http.Response) (httpstream.Connection, error) {
	conn, err := w.Upgrader.NewConnection(response)
	if err != nil {
		return nil, err
	}
	w.connected.Store(true)
	return watchedConnection{conn, w}, nil
}

type watchedConnection struct {
	httpstream.Connection
	watcher *exitStatusWatcher
}

func (c watchedConnection) CreateStream(headers http.Header) (httpstream.Stream, error) {
	stream, err := c.Connection.CreateStream(headers)
	if err == nil && headers.Get(corev1.StreamType) == corev1.StreamTypeError {
		stream = watchedStream{stream, c.watcher}
	}
	return stream, err
}

type watchedStream struct {
	httpstream.Stream
	watcher *exitStatusWatcher
}

func (s watchedStream) Read(buffer []byte) (int, error) {
	n, err := s.Stream.Read(buffer)
	if n > 0 {
		s.watcher.received.Store(true)
	}
	return n, err
}
