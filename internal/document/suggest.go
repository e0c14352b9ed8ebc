package document

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Suggest returns a hint to append to a message about an unknown word. The hint is "; did you mean X?" if a known
// word is close, "; expected one of X, Y" if there are only a few known words, and "" otherwise.
func Suggest(word string, known []string) string {
	const maxListed = 16
	known = slices.Sorted(slices.Values(known))
	if best := closest(word, known); best != "" {
		return "; did you mean " + best + "?"
	}
	if len(known) > 0 && len(known) <= maxListed {
		return "; expected one of " + strings.Join(known, ", ")
	}
	return ""
}

// closest returns the candidate of which word is most likely a misspelling, or "". It ignores case and separators.
func closest(word string, candidates []string) string {
	const maxWordLength = 100
	if len(word) > maxWordLength {
		return ""
	}
	fold := func(s string) string { return separators.Replace(strings.ToLower(s)) }
	var best string
	bestDistance := min(len(word)/3, 3) + 1
	for _, candidate := range candidates {
		distance := levenshtein.ComputeDistance(fold(word), fold(candidate))
		if sameLetters(word, candidate) {
			distance = min(distance, 1)
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// sameLetters reports whether two words are anagrams. It detects swapped letters, which count as two edits.
func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
