package shutdown

import (
	"fmt"
	"testing"
	"time"

	"github.com/podscale/podscale/autoscaler/internal/framework"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/pass/passtest"
	"github.com/podscale/podscale/autoscaler/internal/record"
	"github.com/podscale/podscale/config"
)

var made = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func minute(n int) time.Time { return made.Add(time.Duration(n) * time.Minute) }

func TestWhenTheIdleTimeStarts(t *testing.T) {
	type change func(*sight)
	quiet := func(*sight) {}
	inUse := func(s *sight) { s.usage.Users = []string{"a driver"} }
	silent := func(s *sight) { s.usage, s.unknown = framework.Usage{}, "no answer" }
	held := func(until int) change {
		return func(s *sight) {
			s.record.Notes.Holds = map[string]record.Hold{"a": {What: "exec", Until: minute(until)}}
		}
	}
	const never = -1
	// Each case has one sight a minute, from minute 0.
	for name, c := range map[string]struct {
		sights []change
		want   int
	}{
		"never used":                 {[]change{quiet, quiet, quiet}, 0},
		"in use":                     {[]change{quiet, inUse}, never},
		"used and then quiet":        {[]change{quiet, inUse, quiet, quiet}, 2},
		"used between two sights":    {[]change{quiet, func(s *sight) { s.usage.Mark = "other" }}, 1},
		"held between two sights":    {[]change{quiet, func(s *sight) { s.record.Notes.HoldsTaken++ }}, 1},
		"changed by a command":       {[]change{quiet, func(s *sight) { s.record.Generation++ }}, 1},
		"a new head":                 {[]change{quiet, func(s *sight) { s.head = "other" }}, 1},
		"the head does not answer":   {[]change{quiet, silent}, never},
		"it answers again, unused":   {[]change{quiet, silent, quiet}, 0},
		"held while it is silent":    {[]change{quiet, func(s *sight) { silent(s); held(2)(s) }, quiet}, 2},
		"a hold":                     {[]change{held(5), held(5)}, never},
		"the hold of a dead command": {[]change{held(1), held(1), held(1)}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			var usage pass.Usage
			for i, apply := range c.sights {
				s := sight{head: "head", usage: framework.Usage{Mark: "same"}, record: record.Record{ReadAt: minute(i)}}
				apply(&s)
				usage = judge(usage, s, &config.Cluster{DownAfterIdle: 10 * time.Minute})
			}
			var since, ends time.Time
			if c.want != never {
				since, ends = minute(c.want), minute(c.want+10)
			}
			passtest.Equal(t, "the start and the end", []time.Time{usage.IdleSince(), usage.IdleEnds()},
				[]time.Time{since, ends})
		})
	}
}

func TestTheEarlierLimitEndsTheCluster(t *testing.T) {
	for name, c := range map[string]struct {
		idle, lifetime time.Duration
		unknown        string
		code           string
		at             time.Time
	}{
		"idle first":            {10 * time.Minute, time.Hour, "", codeIdle, minute(15)},
		"lifetime first":        {time.Hour, 10 * time.Minute, "", codeLifetime, minute(10)},
		"a head that is silent": {time.Minute, time.Hour, "no answer", codeLifetime, minute(60)},
		"only an idle time":     {time.Minute, 0, "", codeIdle, minute(6)},
	} {
		t.Run(name, func(t *testing.T) {
			file := &config.Cluster{DownAfterIdle: c.idle, MaxLifetime: c.lifetime}
			s := sight{unknown: c.unknown, record: record.Record{Created: made, ReadAt: minute(5)}}
			ending := nextEnding(judge(pass.Usage{}, s, file), file)
			passtest.Equal(t, "the ending", fmt.Sprint(ending.Code, ending.At), fmt.Sprint(c.code, c.at))
		})
	}
	file := &config.Cluster{}
	usage := judge(pass.Usage{}, sight{record: record.Record{Created: made, ReadAt: minute(5)}}, file)
	passtest.Equal(t, "with no limit there is no ending", nextEnding(usage, file).At.IsZero(), true)
}

func TestTheListOfUsersIsBounded(t *testing.T) {
	users := sight{usage: framework.Usage{Users: make([]string, 500)}}.users()
	passtest.Equal(t, "the list's end", users[mostUsers-1:], []string{"491 more"})
}
