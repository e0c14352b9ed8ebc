// Package view formats results as text for people: tables, the status and its chart.
package view

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/charmbracelet/lipgloss"
)

// View formats text for one output stream. It uses no colors or styles if that is not a terminal, or NO_COLOR is set.
type View struct {
	// Width is the terminal's width in columns, or 0 for no wrapping.
	Width int
	// Command, if set, returns a podscale command for the cluster that is shown, which the user can paste.
	Command func(verb string, args ...string) string

	strong, bad, faint lipgloss.Style
}

// New returns a view for an output.
func New(out io.Writer, width int) View {
	style := lipgloss.NewRenderer(out).NewStyle()
	return View{
		Width:  width,
		strong: style.Bold(true),
		bad:    style.Foreground(lipgloss.Color("3")),
		faint:  style.Faint(true),
	}
}

// Table aligns rows in columns under a header. It shows an empty cell as "-".
func Table(header []string, rows [][]string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range append([][]string{header}, rows...) {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush()
	return out.String()
}

// printable replaces control characters with spaces, so that text from a pod cannot send escape sequences to the
// terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// Age formats the time since t in a single unit, such as 90s, 5m or 3d.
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

// Count formats a number with a noun, such as "1 node" or "3 nodes".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
