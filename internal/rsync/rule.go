package rsync

import (
	"errors"
	"regexp"
	"strings"
)

// maxPattern is the length from which rsync discards a pattern.
const maxPattern = 4096

// rule is one compiled pattern.
type rule struct {
	expression *regexp.Regexp
	// include says that what matches is kept, whatever later rules say.
	include     bool
	foldersOnly bool
	// anchor is the folder, with its slash, at which a pattern that begins with a slash is anchored.
	anchor string
	// lastParts is how many parts at the end of a name the expression is matched with, or 0 for all of them.
	lastParts int
	// leadingSlash lets "**/a" match at the top, and trailingSlash lets "a/***" match the folder itself.
	leadingSlash, trailingSlash bool
}

// parseExclude compiles an argument of --exclude, which may begin with "+ " or "- ".
func parseExclude(text string) (rule, error) {
	pattern, include := strings.CutPrefix(text, "+ ")
	if !include {
		pattern = strings.TrimPrefix(text, "- ")
	}
	if pattern == "" && text != "" {
		return rule{}, errors.New("nothing follows its prefix")
	}
	parsed, err := parsePattern(pattern, "")
	parsed.include = include
	return parsed, err
}

// parsePattern compiles a pattern that was given for a folder. That is empty for the top, or ends with a slash.
func parsePattern(pattern, folder string) (parsed rule, err error) {
	if len(pattern) >= maxPattern || strings.Contains(pattern, "\x00") {
		return rule{}, errors.New("it is too long, or holds a zero byte")
	}
	if pattern != "/" {
		pattern, parsed.foldersOnly = strings.CutSuffix(pattern, "/")
	}
	parsed.leadingSlash = strings.HasPrefix(pattern, "**")
	parsed.trailingSlash = strings.HasSuffix(pattern, "***")
	pattern, anchored := strings.CutPrefix(pattern, "/")
	expression, err := translate(pattern)
	if err != nil {
		return rule{}, err
	}
	switch {
	case anchored:
		parsed.anchor = folder
	case !strings.Contains(pattern, "**"):
		parsed.lastParts = strings.Count(pattern, "/") + 1
	case !parsed.leadingSlash:
		expression = "(?:.*/)?" + expression
	}
	parsed.expression, err = regexp.Compile("(?s)^" + expression + "$")
	return parsed, err
}

func (r rule) matches(name string, isFolder bool) bool {
	if r.foldersOnly && !isFolder {
		return false
	}
	name = strings.TrimPrefix(name, r.anchor)
	if r.lastParts > 0 {
		parts := strings.Split(name, "/")
		if len(parts) < r.lastParts {
			return false
		}
		name = strings.Join(parts[len(parts)-r.lastParts:], "/")
	}
	if r.leadingSlash {
		name = "/" + name
	}
	if r.trailingSlash && isFolder {
		name += "/"
	}
	return r.expression.MatchString(widen(name))
}
