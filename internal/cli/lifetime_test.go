package cli

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sirupsen/logrus/hooks/test"
)

func TestACommandThatHeedsNoContextStillEndsUnlessItsTimeoutIsLifted(t *testing.T) {
	for _, lifted := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			log, _ := test.NewNullLogger()
			life := newLifetime(t.Context())
			life.timeout = time.Minute
			life.startTimeout()
			want := errTimedOut
			if lifted {
				want = nil
				life.lift()
			}
			err := life.run(log, func() error {
				select {
				case <-time.After(time.Hour):
				case <-t.Context().Done():
				}
				return nil
			})
			if !errors.Is(err, want) {
				t.Errorf("lifted %v: got %v, want %v", lifted, err, want)
			}
		})
	}
}
