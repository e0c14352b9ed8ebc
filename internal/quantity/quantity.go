// Package quantity parses Kubernetes quantities, such as 500m or 4Gi, in bounded time. Kubernetes' own parser writes
// the number out in full, which takes minutes and gigabytes for 1e999999999.
package quantity

import (
	"errors"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// ErrPastLimit is the error for a quantity that [PastLimit] reports.
var ErrPastLimit = errors.New("an amount is past the limit of 100 digits, or of 99 as its exponent")

var pastLimit = regexp.MustCompile(`^[-+]?([0-9.]{101}|[0-9.]*[eE][-+]?0*[1-9]\d{2,}$)`)

// PastLimit reports whether text is a number with too many digits, or too large an exponent, to be parsed.
func PastLimit(text string) bool { return pastLimit.MatchString(strings.TrimSpace(text)) }

// Parse parses a quantity that is within the limits.
func Parse(text string) (resource.Quantity, error) {
	if PastLimit(text) {
		return resource.Quantity{}, ErrPastLimit
	}
	return resource.ParseQuantity(text)
}
