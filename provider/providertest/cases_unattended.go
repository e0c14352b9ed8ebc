package providertest

import (
	"time"

	"github.com/podscale/podscale/provider"
)

// unattended brings the cluster up. It skips the case unless the provider reports [provider.Inspection.Unattended].
func (c *fixture) unattended() provider.Ender {
	c.Helper()
	inspection, err := c.Inspect(c.ctx, c.spec())
	c.must(err)
	if !inspection.Unattended {
		c.Skip("the provider runs no unattended clusters")
	}
	ender, ok := c.Provider.(provider.Ender)
	if !ok {
		c.Fatal("the provider reports Unattended, and is no Ender")
	}
	c.bootstrap(provider.BootstrapOptions{})
	return ender
}

func (c *fixture) wantEnding(ender provider.Ender, want string) {
	c.Helper()
	got, err := ender.ReadEnding(c.ctx)
	c.must(err)
	if string(got) != want {
		c.Errorf("the ending is %q, want %q", got, want)
	}
}

var unattendedCases = map[string]func(*fixture){
	"NotesChangeTheVersionAndOutliveASwapWithoutThem": func(c *fixture) {
		c.unattended()
		before, err := c.ReadRecord(c.ctx)
		c.must(err)
		before.Notes = []byte(`{"a": "é"}`)
		noted, err := c.SwapRecord(c.ctx, before)
		c.must(err)
		_, err = c.SwapRecord(c.ctx, before)
		c.wantError(err, provider.ErrConflict, "a swap from before the notes")
		_, err = c.SwapRecord(c.ctx, provider.Record{Data: []byte("later"), Version: noted.Version})
		c.must(err)
		c.bootstrap(provider.BootstrapOptions{})
		if after, _ := c.ReadRecord(c.ctx); string(after.Notes) != string(before.Notes) {
			c.Errorf("the notes are %q", after.Notes)
		}
	},
	"ARecordTellsItsAge": func(c *fixture) {
		c.unattended()
		first, err := c.ReadRecord(c.ctx)
		c.must(err)
		if age := first.ReadAt.Sub(first.Created); first.Created.IsZero() || age < -time.Second || age > caseTimeout {
			c.Fatalf("a new record was made at %v, and read at %v", first.Created, first.ReadAt)
		}
		c.eventually("the time has moved on", func() bool {
			later, err := c.ReadRecord(c.ctx)
			c.must(err)
			return later.Created.Equal(first.Created) && later.ReadAt.After(first.ReadAt)
		})
	},
	"EndRemovesTheClusterAndKeepsItsEndingUntilTheNextBootstrapOrTeardown": func(c *fixture) {
		ender := c.unattended()
		c.create(2, nil)
		c.wantEnding(ender, "")
		c.must(ender.End(c.ctx, []byte("idle")))
		c.wantListed(provider.Filter{})
		_, err := c.ReadRecord(c.ctx)
		c.wantError(err, provider.ErrNotFound, "reading the record")
		c.wantError(ender.End(c.ctx, []byte("again")), provider.ErrNotFound, "a second end")
		c.wantEnding(ender, "idle")

		c.bootstrap(provider.BootstrapOptions{})
		c.wantEnding(ender, "")
		c.must(ender.End(c.ctx, []byte("lifetime")))
		_, err = c.Teardown(c.ctx, provider.TeardownOptions{})
		c.must(err)
		c.wantEnding(ender, "")
	},
}
