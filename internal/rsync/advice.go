package rsync

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// maxCorrections limits the patterns that one correction may have, since each pair of braces multiplies them.
const maxCorrections = 32

// Listing is what a [Filter] was asked about while one file or folder was copied.
type Listing struct {
	// Folders holds the paths by which a user may know the folder that the entries are in.
	Folders []string
	Entries []Entry
}

// Entry is a file or a folder, by the name with which patterns are matched.
type Entry struct {
	Name               string
	IsFolder, Excluded bool
}

// habit is a way to write a pattern that other tools understand, and rsync does not.
type habit struct {
	cause string
	// correct returns what to write for rsync, which is the pattern itself if it does not show the habit.
	correct func(pattern string) []string
	// mayBeMeant says that ordinary patterns look like this too. The habit then counts as a mistake only if its
	// correction would leave out something that is copied now.
	mayBeMeant bool
}

var (
	braces        = regexp.MustCompile(`^(.*?)[@+]?(?:\{([^{}]*,[^{}]*)\}|\(([^()]*\|[^()]*)\))(.*)$`)
	listSeparator = regexp.MustCompile(`\s*[,;|\n]\s*`)
	looksLikeRE   = regexp.MustCompile(`^\^|[^\\]\$$|\.[*+]\\\.`)
	fromRE        = strings.NewReplacer(`.*`, `*`, `.+`, `*`, `\.`, `.`)
)

// replacing returns a correction that replaces each match of a regular expression.
func replacing(expression, replacement string) func(string) []string {
	compiled := regexp.MustCompile(expression)
	return func(pattern string) []string { return []string{compiled.ReplaceAllString(pattern, replacement)} }
}

// habits lists the habits in the order in which they are corrected, since one pattern may show several.
func habits(listings []Listing) []habit {
	return []habit{
		{cause: "spaces around a pattern are part of it", correct: replacing(`^\s+|\s+$`, "")},
		{cause: "an item is the pattern alone", correct: replacing(`^--exclude[= ]+`, "")},
		{cause: "quotes inside an item are part of the pattern", correct: replacing(`^['"](.+)['"]$`, "$1")},
		{cause: "rsync has no braces or alternatives", correct: expandBraces},
		{cause: "an item is one pattern, not a list", correct: splitList},
		{cause: "an item is one pattern, not a list", correct: strings.Fields, mayBeMeant: true},
		{cause: "a pattern is no regular expression", correct: fromRegularExpression},
		{cause: "folders are separated by /", correct: replacing(`([\w.])\\(\w|$)`, "$1/$2")},
		{cause: "folders are separated by /", correct: replacing(`\\`, "/"), mayBeMeant: true},
		{cause: `no name in a mount has "./" or "//"`, correct: replacing(`(^\.|/\.?)(/\.)*/+`, "/")},
		{
			cause:      "patterns see only the names inside a mount",
			correct:    func(pattern string) []string { return []string{withoutFolder(pattern, listings)} },
			mayBeMeant: true,
		},
		{
			cause:   "patterns see only the names inside a mount",
			correct: replacing(`^(~|\$\{?(HOME|PWD)\}?|/?\.\.(/\.\.)*|[A-Za-z]:)/(.*/)?([^/]+/?)$`, "$5"),
		},
		{cause: `"/**/" stands for at least one folder`, correct: withoutAnyFolder, mayBeMeant: true},
	}
}

// Advise returns a warning for an item of rsync_exclude that matches nothing and looks like a mistake, with what to
// write instead. It returns "" for any other item, since shared lists have many patterns that merely match nothing.
func Advise(item string, listings []Listing) string {
	prefix := ""
	if strings.HasPrefix(item, "+ ") || strings.HasPrefix(item, "- ") {
		prefix = item[:2]
	}
	patterns, causes := correct(item[len(prefix):], listings)
	isNegation := prefix == "" && len(item) > 1 && item[0] == '!'
	if len(causes) == 0 && !isNegation || matchesAny([]string{item[len(prefix):]}, listings, true) {
		return ""
	}
	if isNegation {
		return fmt.Sprintf(`%q matches nothing, since "!" brings nothing back; write %q before the pattern that `+
			"leaves it out", item, "+ "+item[1:])
	}
	var quoted []string
	for _, pattern := range patterns {
		quoted = append(quoted, fmt.Sprintf("%q", prefix+pattern))
	}
	return fmt.Sprintf("%q matches nothing, since %s; write %s",
		item, strings.Join(causes, ", and "), strings.Join(quoted, ", "))
}

// correct returns what a pattern most likely means, and why rsync reads it otherwise.
func correct(pattern string, listings []Listing) (patterns, causes []string) {
	patterns = []string{pattern}
	for _, h := range habits(listings) {
		var corrected []string
		for _, old := range patterns {
			corrected = append(corrected, h.correct(old)...)
		}
		corrected = slices.DeleteFunc(corrected, func(text string) bool { return text == "" })
		isSame := len(corrected) == 0 || slices.Equal(corrected, patterns)
		if isSame || h.mayBeMeant && !matchesAny(corrected, listings, false) {
			continue
		}
		patterns, causes = corrected[:min(len(corrected), maxCorrections)], append(causes, h.cause)
	}
	return patterns, slices.Compact(causes)
}

// matchesAny reports whether one of the patterns matches an entry that is copied or, if asked, one that is not.
func matchesAny(patterns []string, listings []Listing, evenExcluded bool) bool {
	for _, pattern := range patterns {
		parsed, err := parsePattern(pattern, "")
		if err != nil {
			continue
		}
		matches := func(e Entry) bool { return (evenExcluded || !e.Excluded) && parsed.matches(e.Name, e.IsFolder) }
		for _, listing := range listings {
			if slices.ContainsFunc(listing.Entries, matches) {
				return true
			}
		}
	}
	return false
}

// expandBraces expands the shell's {a,b} and (a|b).
func expandBraces(pattern string) []string {
	patterns := []string{pattern}
	for i := 0; i < len(patterns) && len(patterns) < maxCorrections; {
		parts := braces.FindStringSubmatch(patterns[i])
		if parts == nil {
			i++
			continue
		}
		var expanded []string
		for _, choice := range listSeparator.Split(parts[2]+parts[3], -1) {
			expanded = append(expanded, parts[1]+choice+parts[4])
		}
		patterns = slices.Replace(patterns, i, i+1, expanded...)
	}
	return patterns
}

// splitList splits several patterns that were written as one. Python's .gitignore has "*,cover", which is one.
func splitList(pattern string) []string {
	parts := listSeparator.Split(pattern, -1)
	if len(parts) == 1 && strings.Contains(pattern, " *.") {
		return strings.Fields(pattern)
	}
	if strings.Contains(pattern, "[") || slices.Contains(parts, "*") {
		return []string{pattern}
	}
	return parts
}

func fromRegularExpression(pattern string) []string {
	if !looksLikeRE.MatchString(pattern) {
		return []string{pattern}
	}
	pattern, anchored := strings.CutPrefix(pattern, "^")
	pattern = fromRE.Replace(strings.TrimSuffix(pattern, "$"))
	switch {
	case strings.HasPrefix(pattern, "*"):
	case anchored:
		pattern = "/" + pattern
	default:
		pattern = "*" + pattern
	}
	return []string{pattern}
}

// withoutFolder anchors a pattern that begins with the path of a mount at the top of that mount.
func withoutFolder(pattern string, listings []Listing) string {
	for _, listing := range listings {
		for _, folder := range listing.Folders {
			rest, found := strings.CutPrefix(strings.TrimPrefix(pattern, "/"), strings.Trim(folder, "/")+"/")
			if found && rest != "" {
				return "/" + rest
			}
		}
	}
	return pattern
}

// withoutAnyFolder adds the pattern for the case of no folder at all, which git's "/**/" includes.
func withoutAnyFolder(pattern string) []string {
	return slices.Compact([]string{pattern, strings.ReplaceAll(pattern, "/**/", "/")})
}
