package access

import (
	"context"
	"io"

	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
)

// Logs implements [provider.Access].
func (a *Access) Logs(ctx context.Context, request provider.LogsRequest, out io.Writer) error {
	client, pod, err := a.resolve(ctx, request.Target)
	if err != nil {
		return err
	}
	options := &corev1.PodLogOptions{Container: pod.container, Follow: request.Follow}
	if request.Tail > 0 {
		options.TailLines = new(int64(request.Tail))
	}
	ctx, opened, cancel := withOpenTimeout(ctx)
	defer cancel()
	stream, err := client.Streaming.PodLog(ctx, client.Namespace, pod.ID, options)
	opened()
	if err == nil {
		defer stream.Close()
		_, err = io.Copy(out, stream)
	}
	return apierr.Wrap(causeOf(ctx, err), "reading the logs of %s", pod.description)
}
