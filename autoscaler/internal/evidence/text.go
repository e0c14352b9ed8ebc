package evidence

import (
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"
)

// Plain returns a text without anything that a terminal would obey, but for line breaks and tabs.
func Plain(text string) string {
	lines := strings.Split(strings.ToValidUTF8(text, "?"), "\n")
	for i, line := range lines {
		// A progress bar redraws its line after each carriage return, and only its last state matters.
		line = strings.TrimRight(line, "\r")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		lines[i] = strings.Map(func(r rune) rune {
			if r != '\t' && unicode.In(r, unicode.Cc, unicode.Bidi_Control) {
				return -1
			}
			return r
		}, ansi.Strip(line))
	}
	return strings.Join(lines, "\n")
}

// LastLines returns up to n lines from the end of a log.
func LastLines(log string, n int) string {
	lines := strings.SplitAfter(strings.TrimRight(log, "\n"), "\n")
	if tail := strings.Join(lines[max(0, len(lines)-n):], ""); tail != "" {
		return tail + "\n"
	}
	return ""
}

// lastBytes returns up to n bytes from the end of a log. It cuts between lines, unless the last line is longer.
func lastBytes(log string, n int) string {
	if len(log) <= n {
		return log
	}
	tail := log[len(log)-n:]
	if _, whole, _ := strings.Cut(tail, "\n"); whole != "" {
		return whole
	}
	return strings.ToValidUTF8(tail, "")
}
