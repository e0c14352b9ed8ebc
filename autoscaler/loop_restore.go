package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/podscale/podscale/internal/pause"
	"github.com/podscale/podscale/provider"
)

const restorePeriod = 5 * time.Second

// restoreCompanions undoes drift for as long as ctx lasts. It says each failure once.
func (l *loop) restoreCompanions(ctx context.Context) {
	var complaint string
	for delay := retryPause; pause.For(ctx, delay); delay = restorePeriod {
		spec := l.tended.Load()
		if spec == nil {
			continue
		}
		changes, err := l.provider.Restore(ctx, *spec)
		if errors.Is(err, provider.ErrUnsupported) || ctx.Err() != nil {
			return
		}
		for _, change := range changes {
			cause := cmp.Or(map[provider.Action]string{provider.Created: "deleted"}[change.Action], "changed")
			l.announceLater(provider.Notice{Reason: "Restored", Message: fmt.Sprintf("restored %s/%s, which someone had %s", strings.ToLower(change.Kind), change.Name, cause)})
		}
		if err == nil {
			complaint = ""
		} else if !errors.Is(err, provider.ErrUnavailable) && err.Error() != complaint {
			complaint = err.Error()
			l.announceLater(provider.Notice{Reason: "NotRestored", Warning: true, Message: "cannot restore what has drifted: " + complaint})
		}
	}
}

func (l *loop) announceLater(notice provider.Notice) { l.post(func() { l.announce(notice) }) }
