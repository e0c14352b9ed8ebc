// Package poll repeats a check until it is done.
package poll

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Until checks at once, and again until the check is done or fails, or ctx ends. It pauses after each check, however
// long that took. wait.PollUntilContextCancel does not, so it would send a slow API server one request after another.
func Until(ctx context.Context, pause time.Duration, check wait.ConditionWithContextFunc) error {
	const immediate, sliding = true, true
	return wait.Backoff{Duration: pause}.DelayFunc().Until(ctx, immediate, sliding, check)
}
