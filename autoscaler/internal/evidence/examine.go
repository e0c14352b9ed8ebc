package evidence

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

// searchedLines is how far back in a log the cause is looked for. That is further than the log is kept.
const searchedLines = 1000

// NeverStarted is the [Entry.NoLog] of a node that had no log to lose.
const NeverStarted = "the node's process never started"

// outsideCauses are the reasons for a loss that no error in the node's log can have brought about.
var outsideCauses = []plan.Code{
	plan.Deleted, plan.BrokenSlice,
	plan.Code(provider.OutOfMemory), plan.Code(provider.Evicted), plan.Code(provider.Preempted),
}

// examine completes an entry with the node's last output.
func (a *Archive) examine(ctx context.Context, entry Entry, node provider.Node) Entry {
	output, err := provider.Output{}, errUnsupported
	if a.keeper != nil {
		output, err = a.keeper.LastOutput(ctx, node.ID, searchedLines)
	}
	switch {
	case errors.Is(err, provider.ErrNotFound):
		entry.NoLog = "the node was gone before its log could be read"
	case err != nil:
		entry.NoLog = pass.Clip(Plain(err.Error()))
	case output.Container == "" && len(output.Lines) == 0:
		entry.NoLog = NeverStarted
	}
	return Complete(entry, node, output)
}

// Complete fills an entry in from a node's output. If that has no lines, it uses those that the node's fault has.
func Complete(entry Entry, node provider.Node, output provider.Output) Entry {
	lines := slices.Clone(output.Lines)
	if len(lines) == 0 && node.Fault != nil {
		for text := range strings.Lines(node.Fault.Output) {
			lines = append(lines, provider.OutputLine{Text: strings.TrimSuffix(text, "\n")})
		}
	}
	var log strings.Builder
	for i := range lines {
		lines[i].Text = Plain(lines[i].Text)
		log.WriteString(lines[i].Text + "\n")
	}
	entry.Container = output.Container
	entry.ExitCode = cmp.Or(output.ExitCode, node.ExitCode)
	entry.Log = strings.Clone(lastBytes(log.String(), maxLog)) // The clone lets the rest of the log be freed.
	if !slices.Contains(outsideCauses, plan.Code(entry.Code)) {
		entry.Cause = pass.Clip(findCause(lines, output.Ended))
	}
	return entry
}
