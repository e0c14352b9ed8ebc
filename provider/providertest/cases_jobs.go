package providertest

import (
	"errors"
	"slices"

	"github.com/podscale/podscale/provider"
)

// jobs skips the case unless the provider reports [provider.Inspection.RunsJobs].
func (c *fixture) jobs() (provider.JobStore, provider.JobRunner) {
	c.Helper()
	inspection, err := c.Inspect(c.ctx, c.spec())
	c.must(err)
	if !inspection.RunsJobs {
		c.Skip("the provider runs no jobs")
	}
	store, isStore := c.Provider.(provider.JobStore)
	runner, isRunner := c.Provider.(provider.JobRunner)
	if !isStore || !isRunner {
		c.Fatal("the provider reports RunsJobs, and is no JobStore or no JobRunner")
	}
	return store, runner
}

func (c *fixture) createJob(store provider.JobStore, ref provider.JobRef) provider.JobRecord {
	c.Helper()
	created, err := store.SwapJob(c.ctx, provider.JobRecord{JobRef: ref, Data: []byte("first")})
	c.must(err)
	return created
}

var jobCases = map[string]func(*fixture){
	"AJobIsSwappedByVersionAndItsNameIsFreeOnceItIsDeleted": func(c *fixture) {
		store, _ := c.jobs()
		ref := provider.JobRef{Name: c.cluster, ID: "one"}
		created := c.createJob(store, ref)
		c.createJob(store, ref) // A creation may be repeated.
		successor := provider.JobRef{Name: ref.Name, ID: "two"}
		_, err := store.SwapJob(c.ctx, provider.JobRecord{JobRef: successor})
		c.wantError(err, provider.ErrConflict, "a second job of one name")
		created.Data = []byte("second")
		_, err = store.SwapJob(c.ctx, created)
		c.must(err)
		_, err = store.SwapJob(c.ctx, created)
		c.wantError(err, provider.ErrConflict, "a swap of an old version")
		c.must(store.WriteJobLog(c.ctx, ref, 1, []byte{0, 255}))

		c.bootstrap(provider.BootstrapOptions{})
		_, err = c.Teardown(c.ctx, provider.TeardownOptions{})
		c.must(err)
		all, err := store.ListJobs(c.ctx)
		c.must(err)
		log, err := store.ReadJobLog(c.ctx, ref, 1)
		c.must(err)
		isKept := func(j provider.JobRecord) bool { return j.JobRef == ref && string(j.Data) == "second" }
		if !slices.ContainsFunc(all, isKept) || !slices.Equal(log, []byte{0, 255}) {
			c.Errorf("after a teardown the jobs are %v, and the log is %v", all, log)
		}

		c.must(store.DeleteJob(c.ctx, ref))
		c.createJob(store, successor)
		c.must(store.DeleteJob(c.ctx, ref))
		c.wantError(store.WriteJobLog(c.ctx, ref, 1, nil), provider.ErrNotFound, "a log of the deleted job")
		now, err := store.ReadJob(c.ctx, ref.Name)
		c.must(err)
		if log, _ := store.ReadJobLog(c.ctx, successor, 1); now.JobRef != successor || len(log) > 0 {
			c.Errorf("the name is that of %v, which has the log %v", now.JobRef, log)
		}
		c.must(store.DeleteJob(c.ctx, successor))
	},
	"ADriverIsHeldUntilItsOwnInstanceIsStartedAndGoesWithItsJob": func(c *fixture) {
		_, runner := c.jobs()
		c.bootstrap(provider.BootstrapOptions{})
		ref := provider.DriverRef{JobRef: provider.JobRef{Name: c.cluster, ID: "one"}, Attempt: 1}
		template := provider.DriverTemplate{Template: c.suite.Template}
		_, err := runner.CreateDriver(c.ctx, ref, template)
		c.wantError(err, provider.ErrNotFound, "a driver of a job that is not admitted")
		setup := provider.JobSetup{JobRef: ref.JobRef, Attempts: 1, Inputs: []byte("x"), Driver: template}
		c.must(runner.AdmitJob(c.ctx, setup))
		create := func() string {
			driver, err := runner.CreateDriver(c.ctx, ref, template)
			c.must(err)
			return driver.Tags[provider.TagInstance]
		}
		isHeld := func() bool {
			driver, err := runner.GetDriver(c.ctx, ref)
			c.must(err)
			return driver.Tags[provider.TagHeld] != ""
		}
		isGone := func() bool {
			_, err := runner.GetDriver(c.ctx, ref)
			return errors.Is(err, provider.ErrNotFound)
		}
		first := create()
		if again := create(); first == "" || again != first {
			c.Errorf("a repeated creation gave the instances %q and %q", first, again)
		}
		c.must(runner.DeleteDriver(c.ctx, ref, true))
		c.eventually("the driver has gone", isGone)

		second := create()
		if err := runner.StartDriver(c.ctx, ref, first); err == nil || !isHeld() {
			c.Errorf("starting an earlier instance gave %v, and the later one is held: %t", err, isHeld())
		}
		c.must(runner.StartDriver(c.ctx, ref, second))
		c.must(runner.StartDriver(c.ctx, ref, second))
		if isHeld() {
			c.Error("the driver is still held")
		}
		c.wantListed(provider.Filter{All: true})
		c.must(runner.ReleaseJob(c.ctx, ref.JobRef))
		c.eventually("the driver has gone with its job", isGone)
	},
}
