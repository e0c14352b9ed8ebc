package serve

import (
	"maps"
	"strconv"
	"testing"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/provider"
)

func TestOnlyANodeThatCanAnswerGetsRequests(t *testing.T) {
	begins, ceases := map[string]bool{"n": true}, map[string]bool{"n": false}
	for name, c := range map[string]struct {
		serves, recovering bool
		replicas           int
		proxy              framework.ProxyState
		want               map[string]bool
	}{
		"a healthy proxy":                     {replicas: 1, proxy: framework.ProxyHealthy, want: begins},
		"a proxy with nothing behind it":      {proxy: framework.ProxyHealthy},
		"a proxy that starts":                 {replicas: 1, proxy: framework.ProxyStarting},
		"a proxy that is drained":             {serves: true, replicas: 1, proxy: framework.ProxyLeaving, want: ceases},
		"a proxy that has gone":               {serves: true, replicas: 1, want: ceases},
		"a proxy that a new head has to find": {serves: true, recovering: true},
	} {
		tags := map[string]string{provider.TagServes: strconv.FormatBool(c.serves)}
		state := framework.ServeState{
			Applications: map[string]framework.Application{"a": {Replicas: c.replicas}},
			Proxies:      map[string]framework.ProxyState{"n": c.proxy},
		}
		got := tagChanges([]provider.Node{{ID: "n", State: provider.Running, Tags: tags}}, state, c.recovering)
		if !maps.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
