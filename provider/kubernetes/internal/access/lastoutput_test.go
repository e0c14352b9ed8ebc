package access

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/podscale/podscale/provider"
)

func TestTheLastOutputComesFromTheContainerThatFailed(t *testing.T) {
	exited := func(code int32) corev1.ContainerState {
		return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: code}}
	}
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	type states = map[string]corev1.ContainerState
	for name, c := range map[string]struct {
		now, before states
		want        string
	}{
		"nothing has started":     {},
		"the main one has failed": {now: states{"a": exited(0), "sidecar": exited(1), "main": exited(1)}, want: "main"},
		"the main one runs":       {now: states{"a": exited(0), "main": running}, want: "main"},
		"it waits for a restart":  {before: states{"main": exited(1)}, want: "main"},
		"an init one has failed":  {now: states{"a": exited(2), "b": running}, want: "a"},
		"an init one hangs":       {now: states{"a": exited(0), "b": running}, want: "b"},
		"only a sidecar runs":     {now: states{"sidecar": running}},
	} {
		status := func(name string) corev1.ContainerStatus {
			return corev1.ContainerStatus{Name: name, State: c.now[name], LastTerminationState: c.before[name]}
		}
		pod := &corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "sidecar"}, {Name: "main"}}}}
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{status("a"), status("b")}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{status("sidecar"), status("main")}
		if got, _ := lastStarted(pod, "main"); got.Name != c.want {
			t.Errorf("%s: got %q, want %q", name, got.Name, c.want)
		}
	}
}

func TestALogIsReadAsItsLastLinesWithLongOnesShortened(t *testing.T) {
	const stamp = "2030-01-01T00:00:01Z "
	at := time.Date(2030, time.January, 1, 0, 0, 1, 0, time.UTC)
	xs := func(n int) string { return strings.Repeat("x", n) }
	got, err := readLines(strings.NewReader(stamp+"first\n"+stamp+"\n"+stamp+xs(1<<20)+"end\nno stamp"), 3)
	want := []provider.OutputLine{
		{At: at},
		{At: at, Text: xs(linePart-len(stamp)) + " … " + xs(linePart-3) + "end"},
		{Text: "no stamp"},
	}
	if diff := cmp.Diff(want, got); diff != "" || err != nil {
		t.Errorf("error %v, and (-want +got):\n%s", err, diff)
	}
	if lines, err := readLines(strings.NewReader(logsAreGone+"containerd://1"), 3); err == nil || len(lines) > 0 {
		t.Errorf("the kubelet's complaint was read as the log %v", lines)
	}
}
