package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/podscale/podscale/provider"
)

// maxProblemsShown limits the number of problems in an error's message.
const maxProblemsShown = 100

// Problem is a mistake in a cluster file, or a warning about it.
type Problem struct {
	File string `json:"file"`
	// Line and Column count from 1, and are 0 if unknown.
	Line   int `json:"line,omitempty"`
	Column int `json:"column,omitempty"`
	// Key is the path to the key, joined by dots.
	Key     string `json:"key,omitempty"`
	Message string `json:"message"`
	Warning bool   `json:"warning,omitempty"`
	// Unsupported marks a mistake in a key of another tool's manifest that is valid there, and that podscale refuses
	// because it cannot honour it.
	Unsupported bool `json:"unsupported,omitempty"`
}

// String formats the problem as FILE:LINE:COLUMN: KEY: MESSAGE, without the parts that are unknown.
func (p Problem) String() string {
	text := p.File
	for _, number := range []int{p.Line, p.Column} {
		if number > 0 {
			text += fmt.Sprintf(":%d", number)
		}
	}
	if p.Key != "" {
		text += ": " + p.Key
	}
	return text + ": " + p.Message
}

// Problems is the error for an invalid file. Its message has one line for each problem, and it wraps
// [provider.ErrInvalid].
type Problems []Problem

func (p Problems) Error() string {
	var lines []string
	for _, problem := range p[:min(len(p), maxProblemsShown)] {
		lines = append(lines, problem.String())
	}
	if len(p) > maxProblemsShown {
		lines = append(lines, "and more")
	}
	return strings.Join(lines, "\n")
}

func (Problems) Unwrap() error { return provider.ErrInvalid }

// Err returns the problems that are not warnings, in the file's order, or nil if there are none.
func (p Problems) Err() error {
	mistakes := slices.DeleteFunc(slices.Clone(p), func(problem Problem) bool { return problem.Warning })
	if len(mistakes) == 0 {
		return nil
	}
	mistakes.sort()
	return slices.Compact(mistakes)
}

func (p Problems) sort() {
	slices.SortStableFunc(p, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column), cmp.Compare(a.Key, b.Key))
	})
}

// Problem returns a problem at the key with the given path in podscale's format. If the file was translated from
// another format, the problem has the key and position that the user wrote.
func (c *Cluster) Problem(path []string, format string, args ...any) Problem {
	origin := c.origins.Locate(c.root, path)
	return Problem{
		File:    c.Path,
		Line:    origin.Line,
		Column:  origin.Column,
		Key:     strings.Join(origin.Path, "."),
		Message: fmt.Sprintf(format, args...),
	}
}

// Warnings returns the problems that are warnings, in the file's order.
func (p Problems) Warnings() []Problem {
	warnings := slices.DeleteFunc(slices.Clone(p), func(problem Problem) bool { return !problem.Warning })
	warnings.sort()
	return slices.Compact(warnings)
}
