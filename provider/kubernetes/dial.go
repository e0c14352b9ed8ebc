package kubernetes

import (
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
)

// Dial goes through the API server. Only a process that itself runs in a pod tries the node's address first.
func (p *podProvider) Dial(ctx context.Context, target provider.Target, port int) (provider.Conn, error) {
	if port < 1 || port > 65535 {
		return nil, provider.Errorf(provider.ErrInvalid, "%d is not a port", port)
	}
	c, pod, err := p.reachRunning(ctx, target)
	if err != nil {
		return nil, err
	}
	var directErr error
	if c.inCluster && pod.InternalIP != "" {
		var direct net.Conn
		dialer := net.Dialer{Timeout: dialTimeout}
		if direct, directErr = dialer.DialContext(ctx, "tcp", net.JoinHostPort(pod.InternalIP, strconv.Itoa(port))); directErr == nil {
			return direct.(*net.TCPConn), nil
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	type result struct {
		conn provider.Conn
		err  error
	}
	done := make(chan result)
	go func() { // client-go's dialers take no context
		conn, err := c.forward(pod.ID, port)
		select {
		case done <- result{conn, err}:
		case <-ctx.Done():
			if err == nil {
				_ = conn.Close()
			}
		}
	}()
	r := result{}
	select {
	case r = <-done:
	case <-ctx.Done():
		r.err = ctx.Err()
	}
	if r.err != nil && directErr != nil {
		r.err = directErr
	}
	return r.conn, apierr.Wrap(r.err, "connecting to port %d of %s", port, pod.what)
}

// forward opens a port-forward that carries one connection, so that one failure breaks no other.
func (c *connection) forward(pod string, port int) (provider.Conn, error) {
	address := c.podURL(pod, "portforward")
	websocket, websocketErr := portforward.NewSPDYOverWebsocketDialerForStreaming(address, c.config)
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err := errors.Join(websocketErr, err); err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, address)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(websocket, plain, beforeAnyWork).Dial(portforward.PortForwardProtocolV1Name)
	if err != nil {
		return nil, err
	}
	var streams [2]httpstream.Stream
	for i, kind := range []string{corev1.StreamTypeError, corev1.StreamTypeData} {
		headers := http.Header{}
		headers.Set(corev1.StreamType, kind)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		if streams[i], err = tunnel.CreateStream(headers); err != nil {
			return nil, errors.Join(err, tunnel.Close())
		}
	}
	conn := &forwarded{Stream: streams[1], tunnel: tunnel, verdict: make(chan struct{})}
	go func() {
		defer close(conn.verdict)
		if message, _ := io.ReadAll(streams[0]); len(message) > 0 {
			conn.failure = provider.Errorf(provider.ErrUnavailable, "port %d of node %s: %s", port, pod, message)
		}
	}()
	return conn, nil
}

type forwarded struct {
	httpstream.Stream
	tunnel  httpstream.Connection
	closing sync.Once
	verdict chan struct{} // closed once the kubelet has said whether it failed
	failure error
}

func (f *forwarded) Read(buffer []byte) (int, error) {
	n, err := f.Stream.Read(buffer)
	if err != nil {
		select {
		case <-f.verdict:
			if f.failure != nil {
				return n, f.failure
			}
		case <-time.After(time.Second):
		}
	}
	return n, err
}

func (f *forwarded) CloseWrite() error { return f.Stream.Close() }

func (f *forwarded) Close() (err error) {
	f.closing.Do(func() {
		_ = f.Reset()
		err = f.tunnel.Close()
	})
	return err
}

// beforeAnyWork accepts only the failures after which nothing has reached the pod.
func beforeAnyWork(err error) bool {
	return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err)
}
