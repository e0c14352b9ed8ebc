// Package shell quotes text for POSIX shell commands, so that the shell does not interpret it.
package shell

import (
	"regexp"
	"strings"
)

var needsNoQuotes = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Word returns text as a single shell word. It adds quotes only if they are needed.
func Word(text string) string {
	if needsNoQuotes.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}
