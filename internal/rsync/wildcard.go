package rsync

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

var errUnclosedClass = errors.New(`a "[" has no "]"; write "\[" for the character itself`)

// namedClasses lists what may stand in a class such as [[:alpha:]]. Go's regexp gives each the same meaning.
var namedClasses = []string{
	"alnum", "alpha", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "xdigit",
}

// widen turns each byte into a character of its own. rsync compares bytes, and regexp compares characters.
func widen(text string) string {
	var wide strings.Builder
	for _, b := range []byte(text) {
		wide.WriteRune(rune(b))
	}
	return wide.String()
}

// translate returns the regular expression for a pattern. It is to be matched with a widened name.
func translate(pattern string) (string, error) {
	if !strings.ContainsAny(pattern, "*?[") { // Without a wildcard, a backslash is an ordinary character.
		return regexp.QuoteMeta(widen(pattern)), nil
	}
	var expression strings.Builder
	for pattern != "" {
		part, rest, err := translateFirst(pattern)
		if err != nil {
			return "", err
		}
		expression.WriteString(part)
		pattern = rest
	}
	return expression.String(), nil
}

// translateFirst translates the wildcard or the character that a pattern begins with.
func translateFirst(pattern string) (expression, rest string, err error) {
	switch {
	case strings.HasPrefix(pattern, "**"):
		return ".*", strings.TrimLeft(pattern, "*"), nil
	case pattern[0] == '*':
		return "[^/]*", pattern[1:], nil
	case pattern[0] == '?':
		return "[^/]", pattern[1:], nil
	case pattern[0] == '[':
		return translateClass(pattern[1:])
	case pattern == `\`:
		return "", "", errors.New("it ends with a backslash that escapes nothing")
	}
	character, rest := cutCharacter(pattern)
	return escape(character), rest, nil
}

// cutCharacter returns the first byte of a pattern, or the byte that a leading backslash escapes.
func cutCharacter(pattern string) (character byte, rest string) {
	if len(pattern) > 1 && pattern[0] == '\\' {
		pattern = pattern[1:]
	}
	return pattern[0], pattern[1:]
}

func escape(character byte) string { return fmt.Sprintf(`\x%02x`, character) }

// translateClass translates a class whose opening bracket has been read.
func translateClass(pattern string) (expression, rest string, err error) {
	negated := strings.HasPrefix(pattern, "!") || strings.HasPrefix(pattern, "^")
	if negated {
		pattern = pattern[1:]
	}
	members, rest, err := classMembers(pattern)
	if err != nil {
		return "", "", err
	}
	// No class matches a slash, and regexp cannot subtract one class from another. So the bytes are listed.
	listed := regexp.MustCompile("[" + members + "]")
	var matching strings.Builder
	for character := range rune(256) {
		// No name holds a zero, which keeps the class from being empty.
		if character == 0 || character != '/' && listed.MatchString(string(character)) != negated {
			matching.WriteString(escape(byte(character)))
		}
	}
	return "[" + matching.String() + "]", rest, nil
}

// classMembers reads the characters, ranges and named classes up to a closing bracket, and returns them in the syntax
// of regexp. A bracket that comes first is a member.
func classMembers(pattern string) (members, rest string, err error) {
	var previous byte // This is zero where no range can begin.
	for pattern != "" {
		item, afterItem, closed := strings.Cut(pattern, "]")
		switch {
		case !closed:
			return "", "", errUnclosedClass
		case item == "" && members != "":
			return members, afterItem, nil
		case len(item) > 2 && strings.HasPrefix(item, "[:") && strings.HasSuffix(item, ":"):
			if !slices.Contains(namedClasses, item[2:len(item)-1]) {
				return "", "", fmt.Errorf("there is no class %s]", item)
			}
			members += item + "]"
			previous, pattern = 0, afterItem
		case previous != 0 && len(item) > 1 && item[0] == '-':
			var last byte
			last, pattern = cutCharacter(pattern[1:])
			members += "-" + escape(max(previous, last)) // A range that runs backwards holds only its first character.
			previous = 0
		default:
			previous, pattern = cutCharacter(pattern)
			members += escape(previous)
		}
	}
	return "", "", errUnclosedClass
}
