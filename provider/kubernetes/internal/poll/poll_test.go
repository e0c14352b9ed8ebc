package poll

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestASlowCheckIsStillFollowedByAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var starts []time.Duration
		err := Until(t.Context(), time.Second, func(context.Context) (bool, error) {
			starts = append(starts, time.Since(began))
			time.Sleep(2 * time.Second)
			return len(starts) == 3, nil
		})
		if want := []time.Duration{0, 3 * time.Second, 6 * time.Second}; err != nil || !slices.Equal(starts, want) {
			t.Errorf("got checks at %v and the error %v, want checks at %v", starts, err, want)
		}
	})
}
