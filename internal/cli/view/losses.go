package view

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/podscale/podscale/autoscaler"
)

const (
	// shownLosses is how many of the most recently lost nodes the status lists.
	shownLosses = 5
	// shownLines is how many lines of a lost node's log the status shows.
	shownLines = 5
)

func formatTime(t time.Time) string { return t.UTC().Format("Jan 2 15:04:05 UTC") }

// LastLines returns up to n lines from the end of a text, each with its line break.
func LastLines(text string, n int) []string {
	lines := slices.Collect(strings.Lines(text))
	return lines[max(0, len(lines)-n):]
}

// Evidence formats what was kept of a lost node: a few lines about it, and then its log as it was written.
func Evidence(e autoscaler.Evidence) string {
	text := fmt.Sprintf("lost at:   %s\nreason:    %s\n", formatTime(e.At), e.Message)
	if e.ExitCode != nil {
		text += fmt.Sprintf("exit code: %d\n", *e.ExitCode)
	}
	if e.Cause != "" {
		text += "cause:     " + e.Cause + "\n"
	}
	switch {
	case e.NoLog != "" && e.Log != "":
		text += "the log could not be read (" + e.NoLog + "), but the node reported these lines:\n"
	case e.NoLog != "":
		text += "there is no log: " + e.NoLog + "\n"
	case e.Log == "":
		text += "its log was empty\n"
	default:
		text += "the end of its log:\n"
	}
	return text + e.Log
}

// losses lists the latest losses. Only the last of each type has its log's lines, since the others tend to repeat them.
// That one is listed even if it is older than the rest, so that a flood of lost workers does not hide the head.
func (v View) losses(out *strings.Builder, losses []autoscaler.Loss) {
	if len(losses) > 0 {
		out.WriteString("\n" + v.strong.Render("Lost nodes") + "\n")
	}
	for i, loss := range losses {
		lastOfType := !slices.ContainsFunc(losses[i+1:], func(l autoscaler.Loss) bool { return l.Type == loss.Type })
		if lastOfType {
			out.WriteString(v.Loss(loss, shownLines))
		} else if i >= len(losses)-shownLosses {
			out.WriteString(v.Loss(loss, 0))
		}
	}
}

// Loss formats a lost node with its cause, up to some lines of its log, and the command that prints more.
func (v View) Loss(loss autoscaler.Loss, lines int) string {
	var out strings.Builder
	when := formatTime(loss.At)
	if loss.FoundNow {
		when = "found now"
	}
	v.paragraph(&out, "  ", when+": "+loss.Message, v.faint)
	if loss.Cause != "" {
		v.paragraph(&out, "    ", "cause: "+loss.Cause, v.bad)
	}
	if lines == 0 {
		return out.String()
	}
	for _, line := range LastLines(loss.LastLines, lines) {
		v.paragraph(&out, "    ", strings.TrimSpace("| "+line), v.faint)
	}
	if loss.LastLines == "" && loss.NoLog != "" {
		v.paragraph(&out, "    ", "no log: "+loss.NoLog, v.faint)
	} else if v.Command != nil {
		// The command is not wrapped, so that it can be pasted.
		out.WriteString("    more: " + printable(v.Command("logs", "--node", loss.Node)) + "\n")
	}
	return out.String()
}
