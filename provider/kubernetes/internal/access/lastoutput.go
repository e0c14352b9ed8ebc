package access

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/podscale/podscale/provider"
	"github.com/podscale/podscale/provider/kubernetes/internal/apierr"
)

const (
	// linePart is how many bytes of a long line's start, and at most how many of its end, are kept.
	linePart = 1024
	// logsAreGone begins what the kubelet sends, with status 200, in place of the log of a removed container.
	logsAreGone = "unable to retrieve container logs for "
)

// LastOutput implements [provider.EvidenceKeeper].
func (a *Access) LastOutput(ctx context.Context, id string, lines int) (provider.Output, error) {
	client, target, err := a.resolve(ctx, provider.Target{Node: id})
	if err != nil {
		return provider.Output{}, err
	}
	// The cache does not keep the states of a pod's containers.
	pod, err := client.Typed.Pods(client.Namespace).Get(ctx, target.ID, metav1.GetOptions{})
	if err != nil {
		return provider.Output{}, apierr.Wrap(err, "reading %s", target.description)
	}
	status, started := lastStarted(pod, target.container)
	if !started {
		return provider.Output{}, nil
	}
	output := provider.Output{Container: status.Name}
	options := &corev1.PodLogOptions{Container: status.Name, Timestamps: true, TailLines: new(int64(lines))}
	// While a container waits to be restarted, the kubelet serves the log of the run that has ended.
	ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if ended != nil && status.State.Running == nil {
		output.ExitCode = new(int(ended.ExitCode))
		output.Ended = ended.FinishedAt.UTC()
	}
	stream, err := client.Streaming.PodLog(ctx, client.Namespace, pod.Name, options)
	if err == nil {
		defer stream.Close()
		output.Lines, err = readLines(stream, lines)
	}
	return output, apierr.Wrap(err, "reading the logs of %s", target.description)
}

// lastStarted returns the container whose log tells how far a pod has come. That is the main one if it has started.
// Otherwise it is an init container that has failed, or else the last one that has started.
func lastStarted(pod *corev1.Pod, main string) (_ corev1.ContainerStatus, found bool) {
	var candidates []corev1.ContainerStatus
	for _, status := range slices.Concat(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses) {
		ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
		isSidecar := slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool {
			return c.Name == status.Name && c.Name != main
		})
		if isSidecar || ended == nil && status.State.Running == nil {
			continue
		}
		if status.Name == main || ended != nil && ended.ExitCode != 0 && status.State.Running == nil {
			return status, true
		}
		candidates = append(candidates, status)
	}
	if len(candidates) == 0 {
		return corev1.ContainerStatus{}, false
	}
	return candidates[len(candidates)-1], true
}

// readLines parses a log with timestamps, and returns its last lines. Its use of memory does not depend on the log.
func readLines(log io.Reader, limit int) ([]provider.OutputLine, error) {
	var lines []provider.OutputLine
	reader := bufio.NewReaderSize(log, linePart)
	for {
		text, err := readShortLine(reader)
		if errors.Is(err, io.EOF) {
			return lines, nil
		}
		if err != nil {
			return lines, err
		}
		line := provider.OutputLine{Text: text}
		stamp, rest, _ := strings.Cut(text, " ")
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil {
			line = provider.OutputLine{At: at.UTC(), Text: rest}
		} else if strings.HasPrefix(text, logsAreGone) {
			return lines, errors.New(text)
		}
		lines = append(lines, line)
		lines = lines[max(0, len(lines)-limit):]
	}
}

// readShortLine reads one line, and leaves out the middle of a long one.
func readShortLine(reader *bufio.Reader) (string, error) {
	part, more, err := reader.ReadLine()
	start := string(part)
	var gap, end string
	for more && err == nil {
		part, more, err = reader.ReadLine()
		end += string(part)
		if len(end) > linePart {
			gap = " … "
			end = end[len(end)-linePart:]
		}
	}
	if start != "" && errors.Is(err, io.EOF) {
		err = nil
	}
	return start + gap + end, err
}
