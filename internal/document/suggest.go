package document

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// Suggest returns the end of a sentence that points from a wrong word to the right ones, or "".
func Suggest(word string, known []string) string {
	known = slices.Sorted(slices.Values(known))
	fold := func(s string) string { return separators.Replace(strings.ToLower(s)) }
	best, bestDistance := "", min(len(word)/3, 3)+1
	for _, candidate := range known {
		if len(word) > 100 {
			break
		}
		distance := levenshtein.ComputeDistance(fold(word), fold(candidate))
		if sameLetters(word, candidate) {
			distance = min(distance, 1)
		}
		if distance < bestDistance {
			best, bestDistance = candidate, distance
		}
	}
	switch {
	case best != "":
		return "; did you mean " + best + "?"
	case len(known) > 0 && len(known) <= 16:
		return "; expected one of " + strings.Join(known, ", ")
	}
	return ""
}

// sameLetters catches swapped letters, which edit distance counts twice.
func sameLetters(a, b string) bool {
	return slices.Equal(slices.Sorted(slices.Values([]byte(a))), slices.Sorted(slices.Values([]byte(b))))
}
