// Package evidence keeps what a lost node leaves behind: why it went, its exit code, and the end of its log.
//
// A log can hold secrets. So its text goes only to the provider's [provider.EvidenceKeeper], and never into the stored
// status, an event or the autoscaler's own log. Whoever shows it reads it from there, with their own rights.
package evidence

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/plan"
	"github.com/podscale/podscale/provider"
)

const (
	// keptLosses is how many losses of each type are kept. The hosts of a slice count as one.
	keptLosses = 5
	// maxLog is how many bytes of a log are kept. When there is no room, that shrinks as far as minLog.
	maxLog = 16 << 10
	minLog = 256
)

// Entry is the evidence of one node. Its JSON is a stored format.
// Package autoscaler has its public form, and documents the fields.
type Entry struct {
	Node      string        `json:"node"`
	Type      string        `json:"type"`
	Role      provider.Role `json:"role"`
	Slice     string        `json:"slice,omitempty"`
	Code      string        `json:"code"`
	Message   string        `json:"message"`
	At        time.Time     `json:"at"`
	Container string        `json:"container,omitempty"`
	ExitCode  *int          `json:"exitCode,omitempty"`
	Cause     string        `json:"cause,omitempty"`
	Log       string        `json:"log"`
	NoLog     string        `json:"noLog,omitempty"`
}

// worker identifies the loss that an entry is part of.
func (e Entry) worker() string { return cmp.Or(e.Slice, e.Node) }

// isBystander reports whether the node was sound, and went only because another host of its slice had failed.
func (e Entry) isBystander() bool { return e.Code == string(plan.BrokenSlice) }

// document is what the provider stores.
type document struct {
	// Entries has the oldest first.
	Entries []Entry `json:"entries"`
}

// merge adds entries to others, and keeps the last losses of each type.
func merge(entries, added []Entry) []Entry {
	entries = slices.Clone(entries)
	for _, entry := range added {
		if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Node == entry.Node }); i >= 0 {
			entries[i] = update(entries[i], entry)
		} else {
			entries = append(entries, entry)
		}
	}
	return lastLosses(entries, func(e Entry) Entry { return e })
}

// update takes in a second look at a node. That may know the reason better, but may have come too late for the log.
func update(first, second Entry) Entry {
	result := second
	if second.NoLog != "" && (first.NoLog == "" && first.Log != "" || len(first.Log) > len(second.Log)) {
		result = first
		result.ExitCode = cmp.Or(second.ExitCode, first.ExitCode)
	}
	reason := second
	if second.isBystander() {
		reason = first
	}
	result.Code = reason.Code
	result.Message = reason.Message
	result.At = first.At
	return result
}

// lastLosses returns the items that belong to the last keptLosses workers of their type.
func lastLosses[T any](items []T, entryOf func(T) Entry) []T {
	workers := map[string][]string{} // by type
	var kept []T
	for _, item := range slices.Backward(items) {
		entry := entryOf(item)
		known := slices.Contains(workers[entry.Type], entry.worker())
		if !known && len(workers[entry.Type]) == keptLosses {
			continue
		}
		if !known {
			workers[entry.Type] = append(workers[entry.Type], entry.worker())
		}
		kept = append(kept, item)
	}
	slices.Reverse(kept)
	return kept
}

// encode returns a document of at most [provider.MaxEvidence] bytes. To make room, it shortens the logs of bystanders,
// then the other logs, and at last leaves out the oldest entries of the least worth.
func encode(entries []Entry) []byte {
	entries = slices.Clone(entries)
	bystanderLimit, limit := maxLog, maxLog
	for {
		data, _ := json.Marshal(document{entries}) // An entry holds only plain values.
		switch {
		case len(data) <= provider.MaxEvidence:
			return data
		case bystanderLimit > minLog:
			bystanderLimit /= 4
		case limit > minLog:
			limit /= 2
		default:
			slices.SortStableFunc(entries, func(a, b Entry) int { return worth(a) - worth(b) })
			entries = entries[len(entries)/8+1:]
		}
		for i, entry := range entries {
			entries[i].Log = lastBytes(entry.Log, limit)
			if entry.isBystander() {
				entries[i].Log = lastBytes(entry.Log, bystanderLimit)
			}
		}
	}
}

// worth is higher for an entry that should be left out later.
func worth(e Entry) int {
	switch {
	case e.isBystander():
		return 0
	case e.Role == provider.Head:
		return 2
	}
	return 1
}

// decode ignores a damaged document, which the next loss then replaces.
func decode(data []byte) []Entry {
	var stored document
	_ = json.Unmarshal(data, &stored)
	return stored.Entries
}
