package autoscaler

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/podscale/podscale/provider"
)

func TestANodeWhoseCertificateEndsSoonIsNamed(t *testing.T) {
	const day = 24 * time.Hour
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	renewed := now.Add(-10 * day)
	for _, c := range []struct {
		perNode bool
		age     time.Duration
		want    string
	}{
		{true, 304 * day, ""},
		{true, 306 * day, "node n ends by 2030-03-01"},
		{true, 366 * day, "node n ended on 2029-12-31"},
		{false, 9 * day, ""},
		{false, 11 * day, "node n ends by 2030-02-20"},
	} {
		terms := certificateTerms{issued: renewed, ends: renewed.Add(provider.CertificateLifetime), perNode: c.perNode}
		got := terms.warnings([]provider.Node{{ID: "n", Created: now.Add(-c.age)}}, now)
		if (len(got) == 0) != (c.want == "") || !strings.Contains(fmt.Sprint(got), c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
