// Package view writes results for people to read.
package view

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/charmbracelet/lipgloss"
)

// View styles text for one output. It is plain when that is no terminal, or under NO_COLOR.
type View struct {
	// Width is the terminal's, or 0 for no wrapping.
	Width              int
	strong, bad, faint lipgloss.Style
}

// New returns a view for an output.
func New(out io.Writer, width int) View {
	style := lipgloss.NewRenderer(out).NewStyle()
	return View{Width: width, strong: style.Bold(true), bad: style.Foreground(lipgloss.Color("3")), faint: style.Faint(true)}
}

// Table aligns rows under a header.
func Table(header []string, rows [][]string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			if cells[i] = printable(cell); cell == "" {
				cells[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	return out.String()
}

// printable keeps text that comes from a pod from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Age writes how long ago something was, in its largest unit.
func Age(t time.Time) string {
	switch age := max(time.Since(t), 0); {
	case age < 2*time.Minute:
		return fmt.Sprintf("%ds", age/time.Second)
	case age < 2*time.Hour:
		return fmt.Sprintf("%dm", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%dh", age/time.Hour)
	default:
		return fmt.Sprintf("%dd", age/(24*time.Hour))
	}
}

// Count writes a number of things.
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
