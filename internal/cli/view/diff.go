package view

import (
	"fmt"
	"strings"

	"github.com/podscale/podscale/autoscaler"
)

// The most mounted files, and the most nodes of one type with the same fate, that a diff names.
const (
	maxMountsNamed = 20
	maxNodesNamed  = 10
)

// Section returns indented lines under a title, or "" if there are none.
func Section(title string, lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString(title + ":\n")
	for _, line := range lines {
		out.WriteString("  " + printable(line) + "\n")
	}
	return out.String()
}

// MountChanges returns a line for each of the first few changes, and one that counts the rest.
func MountChanges(changes []autoscaler.MountChange) []string {
	var lines []string
	for i, change := range changes {
		if i == maxMountsNamed {
			return append(lines, fmt.Sprintf("and %d more, which -o json lists", len(changes)-i))
		}
		lines = append(lines, fmt.Sprintf("%s %s", change.Path, change.Action))
	}
	return lines
}

// NodeChanges returns a line for each node. Many nodes of one type with the same fate share a line.
func NodeChanges(changes []autoscaler.NodeChange) []string {
	groupOf := func(change autoscaler.NodeChange) autoscaler.NodeChange {
		change.ID = ""
		return change
	}
	counts := map[autoscaler.NodeChange]int{}
	for _, change := range changes {
		counts[groupOf(change)]++
	}
	var lines []string
	for _, change := range changes {
		subject := change.ID
		switch n := counts[groupOf(change)]; {
		case n == 0:
			continue
		case n > maxNodesNamed:
			subject = fmt.Sprintf("each of %d nodes of type %s", n, change.Type)
			counts[groupOf(change)] = 0
		}
		lines = append(lines, fmt.Sprintf("%s %s: %s", subject, change.Action, change.Reason))
	}
	return lines
}
