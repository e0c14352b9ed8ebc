// Package pause sleeps for as long as a context allows.
package pause

import (
	"context"
	"time"
)

// For reports whether the whole span has passed.
func For(ctx context.Context, span time.Duration) bool {
	select {
	case <-time.After(span):
		return true
	case <-ctx.Done():
		return false
	}
}
