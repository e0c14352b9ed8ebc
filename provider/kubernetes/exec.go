package kubernetes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
)

func (c *connection) podURL(pod, subresource string) *url.URL {
	return c.streaming.CoreV1().RESTClient().Post().Namespace(c.namespace).Resource("pods").Name(pod).SubResource(subresource).URL()
}

func (p *podProvider) Exec(ctx context.Context, request provider.ExecRequest) (int, error) {
	if len(request.Command) == 0 {
		return 0, provider.Errorf(provider.ErrInvalid, "no command to run")
	}
	c, pod, err := p.reachRunning(ctx, request.Target)
	if err != nil {
		return 0, err
	}
	ctx, opened, cancel := untilOpened(ctx)
	defer cancel()
	config := rest.CopyConfig(c.config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return upgradeNotifier{next, opened} })
	streams := remotecommand.StreamOptions{Stdin: request.Stdin, Stdout: request.Stdout, Tty: request.TTY}
	if streams.Stdout == nil {
		streams.Stdout = io.Discard // the server wants at least one stream
	}
	if request.TTY && request.Stdin != nil {
		// A terminal's input ends with Ctrl-D. Closing it would hang up, and lose the last output.
		open, _ := io.Pipe()
		defer open.Close()
		streams.Stdin = io.MultiReader(request.Stdin, strings.NewReader("\x04"), open)
	}
	if !request.TTY {
		streams.Stderr = request.Stderr
	} else if request.Resize != nil {
		streams.TerminalSizeQueue = sizeQueue{ctx.Done(), request.Resize}
	}
	query, err := scheme.ParameterCodec.EncodeParameters(&corev1.PodExecOptions{
		Container: pod.container, Command: request.Command,
		Stdin: streams.Stdin != nil, Stdout: true, Stderr: streams.Stderr != nil, TTY: request.TTY,
	}, corev1.SchemeGroupVersion)
	if err != nil {
		return 0, err
	}
	address := c.podURL(pod.ID, "exec")
	address.RawQuery = query.Encode()
	websocket, websocketErr := remotecommand.NewWebSocketExecutor(config, http.MethodGet, address.String())
	transport, upgrader, transportErr := spdy.RoundTripperFor(config)
	verdict := &verdictListener{Upgrader: upgrader}
	plain, plainErr := remotecommand.NewSPDYExecutorForTransports(transport, verdict, http.MethodPost, address)
	// WebSocket is only for a proxy that takes nothing else: on it, the API server itself reports a lost kubelet as success.
	executor, err := remotecommand.NewFallbackExecutor(plain, websocket, func(error) bool { return !verdict.connected.Load() })
	if err = errors.Join(websocketErr, transportErr, plainErr, err); err == nil {
		err = executor.StreamWithContext(ctx, streams)
	}
	if err == nil && verdict.connected.Load() && !verdict.heard.Load() {
		err = errors.New("the connection was lost before the command ended; it may still run")
	}
	if exit, ok := errors.AsType[exec.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, apierr.Wrap(causeOf(ctx, err), "running %s on %s", request.Command[0], pod.what)
}

// untilOpened gives a stream a deadline for opening, and none after that.
func untilOpened(ctx context.Context) (_ context.Context, opened, cancel func()) {
	ctx, end := context.WithCancelCause(ctx)
	timer := time.AfterFunc(requestTimeout, func() { end(fmt.Errorf("the API server did not answer in %s", requestTimeout)) })
	opened = func() { timer.Stop() }
	return ctx, opened, func() {
		opened()
		end(nil)
	}
}

func causeOf(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return cmp.Or(context.Cause(ctx), err)
}

type upgradeNotifier struct {
	next     http.RoundTripper
	upgraded func()
}

// RoundTrip gives up with its request, which client-go's upgrades do not.
func (n upgradeNotifier) RoundTrip(request *http.Request) (*http.Response, error) {
	var response *http.Response
	done := make(chan error, 1)
	go func() {
		var err error
		response, err = n.next.RoundTrip(request) //nolint:bodyclose // the caller's to close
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

type sizeQueue struct {
	done  <-chan struct{}
	sizes <-chan provider.TerminalSize
}

func (q sizeQueue) Next() *remotecommand.TerminalSize {
	select {
	case size, open := <-q.sizes:
		if open {
			return &remotecommand.TerminalSize{Width: size.Width, Height: size.Height}
		}
	case <-q.done:
	}
	return nil
}

func (p *podProvider) Logs(ctx context.Context, request provider.LogsRequest, out io.Writer) error {
	c, pod, err := p.reach(ctx, request.Target)
	if err != nil {
		return err
	}
	options := &corev1.PodLogOptions{Container: pod.container, Follow: request.Follow}
	if request.Tail > 0 {
		options.TailLines = new(int64(request.Tail))
	}
	ctx, opened, cancel := untilOpened(ctx)
	defer cancel()
	stream, err := c.streaming.CoreV1().Pods(c.namespace).GetLogs(pod.ID, options).Stream(ctx)
	if opened(); err == nil {
		defer stream.Close()
		_, err = io.Copy(out, stream)
	}
	return apierr.Wrap(causeOf(ctx, err), "reading the logs of %s", pod.what)
}
