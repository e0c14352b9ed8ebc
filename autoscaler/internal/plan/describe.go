package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FormatTime formats a time of day in UTC, because a message may be read in another time zone.
func FormatTime(t time.Time) string { return t.UTC().Format("15:04:05 UTC") }

// Describe formats one bundle of a request with its selectors, such as {CPU: 1, GPU: 1} on zone=a.
func Describe(request Request) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(request.Resources)) {
		amount := strconv.FormatFloat(request.Resources[name], 'f', -1, 64)
		if mebibytes := request.Resources[name] / (1 << 20); name == "memory" && mebibytes >= 1 {
			amount = fmt.Sprintf("%.0fMi", mebibytes)
		}
		parts = append(parts, name+": "+amount)
	}
	text := "{" + strings.Join(parts, ", ") + "}"
	separator := " on "
	for _, selector := range request.Selectors {
		text += separator + describeSelector(selector)
		separator = " or "
	}
	return text
}

func describeSelector(selector Selector) string {
	var terms []string
	for _, term := range selector {
		operator := "="
		if term.Not {
			operator = "!="
		}
		terms = append(terms, term.Key+operator+strings.Join(term.Values, "|"))
	}
	return strings.Join(terms, ",")
}

// DescribeGroup formats the first few requests of a gang's first alternative, such as 2 × {CPU: 1} + 1 × {GPU: 1}.
func DescribeGroup(gang Gang) string {
	var parts []string
	for _, request := range gang.Alternatives[0] {
		parts = append(parts, fmt.Sprintf("%d × %s", request.Count, Describe(request)))
	}
	text := strings.Join(parts[:min(len(parts), 5)], " + ")
	if len(gang.Alternatives[0]) > 0 && gang.Alternatives[0][0].Apart != "" {
		text += ", each on its own node"
	}
	return text
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
