package kubernetes

import (
	"net/http"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/httpstream" //nolint:staticcheck // the executor's upgrader still has this package's types
	"k8s.io/client-go/transport/spdy"
)

// verdictListener notes whether the kubelet has said how a command ended. client-go takes silence for success.
type verdictListener struct {
	spdy.Upgrader
	connected, heard atomic.Bool
}

func (l *verdictListener) NewConnection(response *http.Response) (httpstream.Connection, error) {
	conn, err := l.Upgrader.NewConnection(response)
	if err != nil {
		return nil, err
	}
	l.connected.Store(true)
	return listenedConnection{conn, l}, nil
}

type listenedConnection struct {
	httpstream.Connection
	listener *verdictListener
}

func (c listenedConnection) CreateStream(headers http.Header) (httpstream.Stream, error) {
	stream, err := c.Connection.CreateStream(headers)
	if err == nil && headers.Get(corev1.StreamType) == corev1.StreamTypeError {
		stream = listenedStream{stream, c.listener}
	}
	return stream, err
}

type listenedStream struct {
	httpstream.Stream
	listener *verdictListener
}

func (s listenedStream) Read(buffer []byte) (int, error) {
	n, err := s.Stream.Read(buffer)
	if n > 0 {
		s.listener.heard.Store(true)
	}
	return n, err
}
