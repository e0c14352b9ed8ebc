// Package seeded makes property tests repeatable.
package seeded

import (
	"flag"
	"os"
)

// Rapid fixes the seed of pgregory.net/rapid, unless RAPID_SEED gives another. Call it from TestMain.
func Rapid() {
	if os.Getenv("RAPID_SEED") == "" {
		_ = flag.Set("rapid.seed", "1")
		_ = flag.Set("rapid.checks", "3000")
	}
}
