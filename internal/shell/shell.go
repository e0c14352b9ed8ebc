// Package shell writes text into shell commands, where it stays text.
package shell

import (
	"regexp"
	"strings"
)

var harmless = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Word makes any text one word, in quotes if it needs them.
func Word(text string) string {
	if harmless.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
