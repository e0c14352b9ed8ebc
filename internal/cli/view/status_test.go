package view

import (
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler"
)

func plainView() View {
	v := New(io.Discard, 0)
	v.Command = func(verb string, args ...string) string {
		return strings.Join(append([]string{"podscale", verb, "c"}, args...), " ")
	}
	return v
}

func TestTheFirstLineSaysWhetherTheFiguresCanBeTrusted(t *testing.T) {
	v := plainView()
	status := autoscaler.Status{Cluster: "c", Framework: "ray", Types: []autoscaler.TypeStatus{{Name: "w"}}}
	var history History
	history.Add(status)
	if text := v.Watched(status, history); !strings.HasPrefix(text, "c (ray): no autoscaler is running") {
		t.Errorf("a watch with no autoscaler shows:\n%s", text)
	}
	status.Autoscaling = true
	status.AsOf = time.Date(2030, time.January, 1, 12, 0, 0, 0, time.UTC)
	text := v.OutOfDate(status, errors.New("no route"))
	const warning = "this view is out of date, and shows the cluster as of Jan 1 12:00:00 UTC: no route\n"
	if !strings.HasPrefix(text, warning) || strings.Contains(text, "autoscaled") {
		t.Errorf("a watch during an outage shows:\n%s", text)
	}
}

func TestLostWorkersDoNotHideTheHeadsCause(t *testing.T) {
	losses := []autoscaler.Loss{{Node: "h", Type: "head", Cause: "no disk", LastLines: "one\n\x1b[2Jtwo\n"}}
	for range 2 * shownLosses {
		losses = append(losses, autoscaler.Loss{Node: "n", Type: "w", Message: "gone", NoLog: "denied"})
	}
	text := plainView().Status(autoscaler.Status{Losses: losses})
	for words, want := range map[string]int{
		"cause: no disk\n    | one\n":      1,
		"more: podscale logs c --node h\n": 1,
		"gone":                             shownLosses,
		"no log: denied":                   1,
		"\x1b":                             0,
	} {
		if got := strings.Count(text, words); got != want {
			t.Errorf("%q is there %d times, want %d:\n%s", words, got, want, text)
		}
	}
}
