package access

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/remotecommand"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/client-go/util/exec"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
	"github.com/podscale/podscale/provider/kubernetes/internal/kubeapi"
)

// Exec implements [provider.Access].
func (a *Access) Exec(ctx context.Context, request provider.ExecRequest) (int, error) {
	if len(request.Command) == 0 {
		return 0, provider.Errorf(provider.ErrInvalid, "no command to run")
	}
	client, pod, err := a.resolveRunning(ctx, request.Target)
	if err != nil {
		return 0, err
	}
	ctx, opened, cancel := withOpenTimeout(ctx)
	defer cancel()
	config := rest.CopyConfig(client.Config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return upgradeNotifier{next, opened} })

	streams, closeStreams := streamsOf(ctx, request)
	defer closeStreams()
	query, err := kubeapi.ParameterCodec.EncodeParameters(&corev1.PodExecOptions{
		Container: pod.container,
		Command:   request.Command,
		Stdin:     streams.Stdin != nil,
		Stdout:    true,
		Stderr:    streams.Stderr != nil,
		TTY:       request.TTY,
	}, corev1.SchemeGroupVersion)
	if err != nil {
		return 0, err
	}
	address := subresourceURL(client, pod.ID, "exec")
	address.RawQuery = query.Encode()

	err = runCommand(ctx, config, address, streams)
	if exit, ok := errors.AsType[exec.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, apierr.Wrap(causeOf(ctx, err), "running %s on %s", request.Command[0], pod.description)
}

// streamsOf returns the streams for a request, and a function to call when the command has ended.
func streamsOf(ctx context.Context, request provider.ExecRequest) (_ remotecommand.StreamOptions, closeStreams func()) {
	streams := remotecommand.StreamOptions{Stdin: request.Stdin, Stdout: request.Stdout, Tty: request.TTY}
	if streams.Stdout == nil {
		streams.Stdout = io.Discard // The API server requires at least one stream.
	}
	if !request.TTY {
		streams.Stderr = request.Stderr
		return streams, func() {}
	}
	if request.Resize != nil {
		streams.TerminalSizeQueue = sizeQueue{ctx.Done(), request.Resize}
	}
	if request.Stdin == nil {
		return streams, func() {}
	}
	// Closing a terminal's input would hang it up and lose the last output. So the input ends with Ctrl-D instead,
	// and then blocks until the command has ended.
	blocking, _ := io.Pipe()
	streams.Stdin = io.MultiReader(request.Stdin, strings.NewReader("\x04"), blocking)
	return streams, func() { _ = blocking.Close() }
}

// runCommand streams a command over SPDY. It falls back to WebSocket only if SPDY cannot connect, as with some proxies,
// because over WebSocket the API server reports a lost connection to the kubelet as success.
func runCommand(ctx context.Context, config *rest.Config, address *url.URL, streams remotecommand.StreamOptions) error {
	overWebSocket, webSocketErr := remotecommand.NewWebSocketExecutor(config, http.MethodGet, address.String())
	transport, upgrader, transportErr := spdy.RoundTripperFor(config)
	watcher := &exitStatusWatcher{Upgrader: upgrader}
	overSPDY, spdyErr := remotecommand.NewSPDYExecutorForTransports(transport, watcher, http.MethodPost, address)
	neverConnected := func(error) bool { return !watcher.connected.Load() }
	executor, fallbackErr := remotecommand.NewFallbackExecutor(overSPDY, overWebSocket, neverConnected)
	if err := errors.Join(webSocketErr, transportErr, spdyErr, fallbackErr); err != nil {
		return err
	}
	if err := executor.StreamWithContext(ctx, streams); err != nil {
		return err
	}
	if watcher.connected.Load() && !watcher.received.Load() {
		return errors.New("the connection was lost before the command ended; it may still run")
	}
	return nil
}

// sizeQueue passes the terminal's sizes to client-go.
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
