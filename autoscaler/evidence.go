package autoscaler

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/evidence"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/provider"
)

const (
	// lossLines is how many lines of its log a [Loss] has.
	lossLines = 20
	// evidenceTimeout bounds the reading of the evidence for a call that can do without it.
	evidenceTimeout = 5 * time.Second
)

// Evidence is what podscale has kept of a node that was lost. Its log and cause can hold secrets. All of it is plain
// text, without a terminal's escape sequences.
type Evidence struct {
	Node string        `json:"node"`
	Type string        `json:"type"`
	Role provider.Role `json:"role"`
	// Slice is set for a host of a multi-host slice.
	Slice string `json:"slice,omitempty"`
	// Code, Message and At are as in a [Loss].
	Code    string    `json:"code"`
	Message string    `json:"message"`
	At      time.Time `json:"at"`
	// Container names the container whose log this is. ExitCode is nil if its process was still running.
	Container string `json:"container,omitempty"`
	ExitCode  *int   `json:"exitCode,omitempty"`
	// Cause is the error in the log that most likely ended the process. It is empty if there is none.
	Cause string `json:"cause,omitempty"`
	// Log is the end of the log. If the log could not be read, NoLog says why, and Log has at most the few lines that
	// the back end reported with the node.
	Log   string `json:"log"`
	NoLog string `json:"noLog,omitempty"`
}

// Evidence returns what was kept of a lost node or, if node is empty, of the head that was lost last. The last few
// losses of each type are kept. For any other node the error is [provider.ErrNotFound].
func (c *Cluster) Evidence(ctx context.Context, node string) (Evidence, error) {
	entries, readErr := c.evidence.Read(ctx)
	for _, entry := range slices.Backward(entries) {
		if entry.Node == node || node == "" && entry.Role == provider.Head {
			return Evidence(entry), nil
		}
	}
	stored, _, err := report.Read(ctx, c.provider)
	if err != nil {
		return Evidence{}, err
	}
	for _, loss := range slices.Backward(stored.Losses) {
		if loss.Node != node && (node != "" || stored.Head == nil || loss.Type != stored.Head.Type) {
			continue
		}
		message := evidence.Plain(loss.Message)
		if loss.NoLog == "" && readErr != nil {
			return Evidence{}, fmt.Errorf("%s; its log cannot be read: %w", message, readErr)
		}
		why := cmp.Or(loss.NoLog, "later losses have taken its place, or an older podscale removed the node")
		return Evidence{}, provider.Errorf(provider.ErrNotFound,
			"%s; its log was not kept: %s", message, evidence.Plain(why))
	}
	what := fmt.Sprintf("a node %q", node)
	if node == "" {
		what = "a lost head"
	}
	if readErr != nil {
		return Evidence{}, fmt.Errorf("looking for the log of %s: %w", what, readErr)
	}
	return Evidence{}, provider.Errorf(provider.ErrNotFound, "cluster %s has kept nothing of %s", c.name, what)
}

// addLogs gives each loss of a status its last lines, as far as this process has the right to read them.
func (c *Cluster) addLogs(ctx context.Context, status *Status) {
	if len(status.Losses) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	entries, err := c.evidence.Read(ctx)
	for i := range status.Losses {
		loss := &status.Losses[i]
		j := slices.IndexFunc(entries, func(e evidence.Entry) bool { return e.Node == loss.Node })
		switch {
		case j >= 0:
			loss.setLog(entries[j])
		case loss.FoundNow:
			// No leader has seen this node fail, so it is still there.
			c.addReportedLines(ctx, loss)
		case loss.NoLog == "" && err != nil:
			loss.NoLog = err.Error()
		}
	}
}

// addReportedLines takes the few lines that the back end reports with a failed node that still exists.
func (c *Cluster) addReportedLines(ctx context.Context, loss *Loss) {
	node, _ := c.provider.Get(ctx, loss.Node)
	loss.setLog(evidence.Complete(evidence.Entry{Code: loss.Code}, node, provider.Output{}))
}

func (l *Loss) setLog(entry evidence.Entry) {
	l.Cause = entry.Cause
	l.LastLines = evidence.LastLines(entry.Log, lossLines)
	l.NoLog = ""
	if entry.NoLog != evidence.NeverStarted {
		l.NoLog = entry.NoLog
	}
}

// withHeadsLog adds to the error of a wait for the head what the head that failed last has left behind.
func (c *Cluster) withHeadsLog(ctx context.Context, err error, status Status) error {
	head := status.Head
	if head == nil || head.Ready || ctx.Err() != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, evidenceTimeout)
	defer cancel()
	c.addLogs(ctx, &status)
	loss, found := status.lossBehind(head.Type, head.Setback)
	if !found && head.ID != "" {
		// A head that is restarted in place can crash again and again without being lost.
		loss.Node = head.ID
		c.addReportedLines(ctx, &loss)
	}
	return fmt.Errorf("%w%s", err, loss.describeLog())
}

// lossBehind returns the latest loss of a type, if such a loss is what has set the type back.
func (s Status) lossBehind(nodeType string, setback *Setback) (_ Loss, found bool) {
	for _, loss := range slices.Backward(s.Losses) {
		if setback != nil && loss.Type == nodeType && loss.Code == setback.Code {
			return loss, true
		}
	}
	return Loss{}, false
}

// describeLog returns the lines that follow a message about a loss. Each has a line break before it.
func (l Loss) describeLog() string {
	var text strings.Builder
	if l.LastLines != "" {
		text.WriteString("\nthe end of the log of " + l.Node + ":")
	}
	for line := range strings.Lines(l.LastLines) {
		text.WriteString("\n  | " + strings.TrimSuffix(line, "\n"))
	}
	if l.Cause != "" {
		text.WriteString("\ncause: " + l.Cause)
	}
	if l.NoLog != "" && l.LastLines == "" {
		text.WriteString("\nthere is no log: " + l.NoLog)
	}
	return text.String()
}
