package access

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kube"
)

// Dial implements [provider.Access] with a port-forward through the API server. Only a process that itself runs in a
// pod tries the target's address first.
func (a *Access) Dial(ctx context.Context, target provider.Target, port int) (provider.Conn, error) {
	if port < 1 || port > 65535 {
		return nil, provider.Errorf(provider.ErrInvalid, "%d is not a port", port)
	}
	client, pod, err := a.resolveRunning(ctx, target)
	if err != nil {
		return nil, err
	}
	var directErr error
	if client.InCluster && pod.InternalIP != "" {
		dialer := net.Dialer{Timeout: kube.DialTimeout}
		direct, err := dialer.DialContext(ctx, "tcp", net.JoinHostPort(pod.InternalIP, strconv.Itoa(port)))
		if err == nil {
			return direct.(*net.TCPConn), nil
		}
		directErr = err
	}
	conn, err := portForwardWithTimeout(ctx, client, pod.ID, port)
	if err != nil {
		return nil, apierr.Wrap(cmp.Or(directErr, err), "connecting to port %d of %s", port, pod.description)
	}
	return conn, nil
}

// portForwardWithTimeout runs portForward in a goroutine, because client-go's dialers take no context.
func portForwardWithTimeout(ctx context.Context, client *kube.Client, pod string, port int) (provider.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, kube.RequestTimeout)
	defer cancel()
	type result struct {
		conn provider.Conn
		err  error
	}
	done := make(chan result)
	go func() {
		conn, err := portForward(client, pod, port)
		select {
		case done <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	select {
	case r := <-done:
		return r.conn, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// portForward opens a tunnel that carries a single connection, so that the failure of one connection breaks no other.
func portForward(client *kube.Client, pod string, port int) (provider.Conn, error) {
	tunnel, err := openTunnel(client, pod)
	if err != nil {
		return nil, err
	}
	errorStream, err := createStream(tunnel, corev1.StreamTypeError, port)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	dataStream, err := createStream(tunnel, corev1.StreamTypeData, port)
	if err != nil {
		return nil, errors.Join(err, tunnel.Close())
	}
	conn := &forwardedConn{Stream: dataStream, tunnel: tunnel, errorStreamEnded: make(chan struct{})}
	go func() {
		defer close(conn.errorStreamEnded)
		message, _ := io.ReadAll(errorStream)
		if len(message) > 0 {
			conn.failure = provider.Errorf(provider.ErrUnavailable, "port %d of node %s: %s", port, pod, message)
		}
	}()
	return conn, nil
}

// openTunnel tries WebSocket first, and then SPDY.
func openTunnel(client *kube.Client, pod string) (httpstream.Connection, error) {
	address := subresourceURL(client, pod, "portforward")
	overWebSocket, webSocketErr := portforward.NewSPDYOverWebsocketDialerForStreaming(address, client.Config)
	transport, upgrader, spdyErr := spdy.RoundTripperFor(client.Config)
	if err := errors.Join(webSocketErr, spdyErr); err != nil {
		return nil, err
	}
	overSPDY := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	dialer := portforward.NewFallbackDialerForStreaming(overWebSocket, overSPDY, safeToRetry)
	tunnel, _, err := dialer.Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}

// safeToRetry reports whether a dial failed before anything could have reached the pod.
func safeToRetry(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}

func createStream(tunnel httpstream.Connection, streamType string, port int) (httpstream.Stream, error) {
	headers := http.Header{}
	headers.Set(corev1.StreamType, streamType)
	headers.Set(corev1.PortHeader, strconv.Itoa(port))
	headers.Set(corev1.PortForwardRequestIDHeader, "0")
	return tunnel.CreateStream(headers)
}

// forwardedConn is the data stream of a port-forward.
type forwardedConn struct {
	httpstream.Stream
	tunnel    httpstream.Connection
	closeOnce sync.Once
	// failure is what the kubelet sent on the error stream, if anything. Read it only after errorStreamEnded is closed.
	failure          error
	errorStreamEnded chan struct{}
}

// Read waits briefly at the end of the data, in case the kubelet explains why the connection ended.
func (c *forwardedConn) Read(buffer []byte) (int, error) {
	n, err := c.Stream.Read(buffer)
	if err == nil {
		return n, nil
	}
	select {
	case <-c.errorStreamEnded:
		return n, cmp.Or(c.failure, err)
	case <-time.After(time.Second):
		return n, err
	}
}

func (c *forwardedConn) CloseWrite() error { return c.Stream.Close() }

func (c *forwardedConn) Close() (err error) {
	c.closeOnce.Do(func() {
		_ = c.Reset()
		err = c.tunnel.Close()
	})
	return err
}
