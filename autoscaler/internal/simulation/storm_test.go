package simulation

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/podscale/podscale/autoscaler"
	"github.com/podscale/podscale/config"
	"github.com/podscale/podscale/provider"
)

const (
	stormSpan = 90 * time.Second
	// mostCommands bounds the commands that run at once.
	mostCommands = 4
)

// storm is one seed's run: autoscalers and commands on one cluster, under faults.
type storm struct {
	*world
	cluster *cluster
	files   []*config.Cluster
	// jobFile is set if the storm runs jobs. It is for those with a cluster of their own.
	jobFile *config.Cluster
	hasRay  bool
	// hasLimits says that the cluster ends by itself.
	hasLimits bool
	// ctx ends with the run, and running has all of its processes.
	ctx      context.Context
	running  sync.WaitGroup
	commands int
}

// run returns when the cluster has been taken down, or an invariant is broken.
func (w *world) run(files clusterFiles) {
	ctx, stop := context.WithCancel(context.Background())
	d := w.dice("storm")
	s := &storm{world: w, cluster: w.cluster("c"), files: files.plain, hasRay: d.IntN(4) == 0, ctx: ctx}
	s.cluster.checker = &checker{cluster: s.cluster, removed: map[string]bool{}}
	if s.hasRay {
		s.files = files.ray
	}
	if s.hasRay && d.IntN(3) == 0 {
		s.hasLimits = true
		s.files = files.limited
	}
	if !s.hasLimits && d.IntN(4) == 0 {
		s.jobFile = files.job
		s.jobChecker = &jobChecker{world: w, starts: map[provider.JobRef]int{}, codes: map[provider.DriverRef]int{}}
		s.startAutoscaler = s.keepOwnAutoscaler
	}
	if err := s.runCommand(upCommand(s.files[0])); err != nil {
		s.locked(func() { s.fail("the first `up` failed with no fault: %v", err) })
	}
	// In some runs only the commands lead.
	autoscalers := pick(d, 0, 1, 2, 2, 3)
	for i := range autoscalers {
		s.running.Go(func() { s.keepAutoscaler(i > 0) })
		time.Sleep(d.between(1, time.Second))
	}
	s.rage(d)
	s.calmDown()
	if autoscalers == 0 {
		s.running.Go(func() { s.keepAutoscaler(false) })
	}
	s.checkThatItSettles()

	stop()
	s.locked(func() {
		for _, p := range s.processes {
			p.exit()
		}
	})
	s.running.Wait()
	time.Sleep(time.Hour) // This lets every goroutine end that still waits for a pause or a request.
}

// rage starts commands and injects faults, each as often as its weight in this run.
func (s *storm) rage(d dice) {
	var actions []func(dice)
	add := func(weight int, action func(dice)) {
		actions = append(actions, slices.Repeat([]func(dice){action}, weight*pick(d, 0, 1, 1, 3))...)
	}
	for _, f := range stormFaults {
		add(f.weight, func(d dice) {
			if who := f.strike(s, d); who != "" {
				s.count(f.fault, who)
			}
		})
	}
	faults := len(actions)
	for _, c := range stormCommands {
		add(c.weight, func(d dice) { s.startCommands(c.choose(s, d), d) })
	}
	actions = append(actions, func(d dice) { s.startCommands([]command{upCommand(pick(d, s.files...))}, d) })
	if s.hasLimits {
		// Most of the commands and tasks are left out, since a cluster that they keep busy is never idle.
		actions = append(slices.Repeat([]func(dice){func(dice) {}}, len(actions)/2), actions[:faults]...)
		add(2, func(d dice) { s.startCommands([]command{upCommand(pick(d, s.files...))}, d) })
		add(2, s.cluster.ray.startDriver)
		add(1, func(d dice) { s.startCommands([]command{execCommand(d.between(0, 30*time.Second))}, d) })
		actions = append(actions, func(d dice) { s.cluster.ray.submit(d.IntN(2)) })
	} else if s.hasRay {
		add(12, func(d dice) { s.cluster.ray.submit(1 + d.IntN(5)) })
	}
	if s.jobFile != nil {
		runJob := s.addJobActions(add)
		actions = append(actions, slices.Repeat([]func(dice){runJob}, 1+len(actions)/6)...)
	}
	s.locked(func() {
		s.rates = map[fault]float64{}
		for _, f := range greatestRates {
			s.rates[f.fault] = f.rate * pick(d, 0, 0.1, 0.5, 1)
		}
	})
	if !s.hasLimits && s.jobFile == nil && d.IntN(10) == 0 {
		actions = []func(dice){s.onlyRaces()}
	}
	for end := time.Now().Add(stormSpan); time.Now().Before(end) && !s.isBroken(); {
		time.Sleep(d.between(1, 1200*time.Millisecond))
		s.locked(func() { pick(d, actions...)(s.dice("action")) })
	}
}

// onlyRaces sets up a run in which commands race under delays alone, and returns its action. The result of a race can
// be judged only if all of its commands end clearly, which they seldom do under every fault.
func (s *storm) onlyRaces() func(dice) {
	s.locked(func() { s.rates = map[fault]float64{slowRequest: 0.25, slowAnswer: 0.05} })
	return func(d dice) {
		if s.commands == 0 {
			first := pick(d, upCommand(s.files[0]), upCommand(s.files[1]), downCommand())
			s.startCommands([]command{first, upCommand(s.files[1]), upCommand(s.files[2])}, d)
		}
	}
}

func (s *storm) isBroken() bool {
	s.Lock()
	defer s.Unlock()
	return s.broken != ""
}

// calmDown ends the faults. A process that is stuck stays so, and a clock that is wrong stays wrong.
func (s *storm) calmDown() {
	s.locked(func() {
		s.note("the storm is over")
		s.rates = nil
		s.cluster.quota = unlimited
	})
}

func (s *storm) open(p *process, file *config.Cluster) *autoscaler.Cluster {
	return autoscaler.New(p.client, autoscaler.Options{Name: p.client.cluster.name, File: file, Log: p.logger()})
}

// keepAutoscaler starts an autoscaler again whenever it has exited, as a Deployment would.
func (s *storm) keepAutoscaler(mayWedge bool) {
	for s.ctx.Err() == nil {
		p := s.runAutoscaler("c", mayWedge)
		time.Sleep(s.dice(p.name, "restart").between(1, 6*time.Second))
	}
}

// runAutoscaler returns when the autoscaler's process has ended.
func (s *storm) runAutoscaler(cluster string, mayWedge bool) (p *process) {
	s.locked(func() {
		p = s.startProcess("autoscaler", cluster)
		p.mayWedge = mayWedge
	})
	s.running.Go(func() {
		err := s.open(p, nil).Run(p.ctx, autoscaler.Observer{})
		s.locked(func() {
			s.noteExit(p, err)
			p.exit()
		})
	})
	s.await(context.Background(), &p.ended, func() bool { return p.dead })
	return p
}

func (s *storm) noteExit(p *process, err error) {
	if !p.dead {
		s.note("%s exits: %v", p.name, err)
	}
}

// command is one run of podscale's command.
type command struct {
	name string
	file *config.Cluster
	run  func(context.Context, *autoscaler.Cluster) error
}

// stormCommands choose commands that start at nearly the same time.
var stormCommands = []struct {
	weight int
	choose func(*storm, dice) []command
}{
	{20, func(_ *storm, d dice) []command {
		// The maximums come most often, because one pod too many shows only there.
		a := pick(d, 0, 1, 2, 4, 4, 4)
		b := min(pick(d, 0, 1, 5, 5), maximums[allWorkers]-a)
		size := func(n int) autoscaler.Size {
			return pick(d, autoscaler.Exactly(n), autoscaler.Exactly(n), autoscaler.Between(0, n))
		}
		return []command{scaleCommand(size(a), size(b), d.IntN(2) == 0)}
	}},
	{3, func(_ *storm, d dice) []command {
		return []command{scaleCommand(autoscaler.Auto(), autoscaler.Auto(), false), requestCommand(d.IntN(10))}
	}},
	{2, func(s *storm, d dice) []command {
		return []command{upCommand(pick(d, s.files...)), upCommand(pick(d, s.files...))}
	}},
	{1, func(s *storm, d dice) []command { return []command{downCommand(), upCommand(pick(d, s.files...))} }},
	{1, func(_ *storm, d dice) []command {
		return pick(d, []command{downCommand()}, []command{createCommand()}, []command{createCommand(), downCommand()})
	}},
}

func upCommand(file *config.Cluster) command {
	return command{"up", file, func(ctx context.Context, c *autoscaler.Cluster) error {
		return c.Up(ctx, autoscaler.UpOptions{})
	}}
}

func downCommand() command {
	return command{"down", nil, func(ctx context.Context, c *autoscaler.Cluster) error {
		_, err := c.Down(ctx, provider.TeardownOptions{})
		return err
	}}
}

func scaleCommand(a, b autoscaler.Size, wait bool) command {
	return command{"scale", nil, func(ctx context.Context, c *autoscaler.Cluster) error {
		return c.Scale(ctx, map[string]autoscaler.Size{"a": a, "b": b}, autoscaler.ScaleOptions{Wait: wait})
	}}
}

func requestCommand(cpus int) command {
	return command{"request", nil, func(ctx context.Context, c *autoscaler.Cluster) error {
		return c.Request(ctx, autoscaler.Bundle{Resources: map[string]float64{"CPU": 1}, Count: cpus})
	}}
}

func createCommand() command {
	return command{"create", nil, func(ctx context.Context, c *autoscaler.Cluster) error {
		_, err := c.CreateNodes(ctx, "b", 1, nil)
		return err
	}}
}

// startCommands drops those for which there is no room. The caller holds the mutex.
func (s *storm) startCommands(commands []command, d dice) {
	for _, c := range commands[:max(0, min(len(commands), mostCommands-s.commands))] {
		s.commands++
		delay := d.between(1, pick(d, 5*time.Millisecond, 60*time.Millisecond, 3*time.Second))
		s.running.Go(func() {
			time.Sleep(delay)
			_ = s.runCommand(c) // The checker has seen the outcome.
			s.locked(func() { s.commands-- })
		})
	}
}

func (s *storm) runCommand(c command) error {
	var p *process
	timeout := time.Minute
	isChange := c.name == "up" || c.name == "down"
	s.locked(func() {
		p = s.startProcess(c.name, "c")
		s.note("%s starts", p.name)
		if s.rates != nil {
			timeout = s.dice(p.name).between(5*time.Second, 40*time.Second)
		}
		if isChange {
			s.cluster.checker.changeBegan()
		}
	})
	ctx, cancel := context.WithTimeout(p.ctx, timeout)
	defer cancel()
	err := c.run(ctx, s.open(p, c.file))
	s.locked(func() {
		s.noteExit(p, err)
		if isChange {
			s.cluster.checker.changeEnded(p, c.name == "up", err)
		}
		p.exit()
	})
	return err
}
