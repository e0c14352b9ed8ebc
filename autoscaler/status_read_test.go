package autoscaler

import (
	"strings"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/plan"
)

func TestTheWorkThatNoAutoscalerDoesIsCountedInGoodEnglish(t *testing.T) {
	for n, want := range map[int]string{1: "removes 1 that is idle", 2: "removes 2 that are idle"} {
		message := pendingWorkReasons(Status{}, plan.Plan{Terminations: make([]plan.Removal, n)})[0].Message
		equal(t, message, strings.Contains(message, want), true)
	}
}
