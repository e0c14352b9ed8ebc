package controller

import (
	"cmp"
	"slices"

	"github.com/podscale/podscale/autoscaler/internal/actuate"
	"github.com/podscale/podscale/autoscaler/internal/certify"
	"github.com/podscale/podscale/autoscaler/internal/evidence"
	"github.com/podscale/podscale/autoscaler/internal/gang"
	"github.com/podscale/podscale/autoscaler/internal/head"
	"github.com/podscale/podscale/autoscaler/internal/meter"
	"github.com/podscale/podscale/autoscaler/internal/pass"
	"github.com/podscale/podscale/autoscaler/internal/report"
	"github.com/podscale/podscale/autoscaler/internal/serve"
	"github.com/podscale/podscale/autoscaler/internal/shutdown"
	"github.com/podscale/podscale/autoscaler/internal/spec"
	"github.com/podscale/podscale/autoscaler/internal/tracker"
	"github.com/podscale/podscale/internal/holder"
)

// steps holds the steps of a pass, with the state that they keep between passes.
type steps struct {
	backoffs   tracker.Backoffs
	nodes      *tracker.Nodes
	losses     *tracker.Losses
	collector  *evidence.Collector
	session    *head.Session
	evacuator  head.Evacuator
	launcher   *actuate.Launcher
	drainer    *actuate.Drainer
	terminator *actuate.Terminator
	releaser   *actuate.Releaser
	issuer     *certify.Issuer
	serve      *serve.Keeper
	shutdown   *shutdown.Keeper
	builder    report.Builder
	reporter   *report.Reporter
	jobs       pass.Step
	planner    planner
	meter      meter.Meter
}

func newSteps(config Config, publish func(report.Status)) *steps {
	s := &steps{backoffs: tracker.Backoffs{}}
	s.nodes = tracker.NewNodes(s.backoffs)
	s.losses = tracker.NewLosses(s.nodes, s.backoffs)
	archive := cmp.Or(config.Evidence, evidence.NewArchive(config.Provider))
	s.collector = evidence.NewCollector(archive, s.nodes, s.losses)
	s.session = head.NewSession(config.Provider, config.Clock, s.backoffs)
	s.evacuator = head.Evacuator{Session: s.session, Nodes: s.nodes, Log: config.Log}
	s.launcher = actuate.NewLauncher(config.Provider, config.Clock, s.backoffs)
	s.drainer = actuate.NewDrainer(s.nodes)
	s.terminator = actuate.NewTerminator(config.Provider, s.nodes, s.backoffs, config.Log)
	s.releaser = actuate.NewReleaser(config.Provider, config.Log)
	s.issuer = certify.NewIssuer(config.Provider)
	s.serve = serve.NewKeeper(config.Provider)
	s.shutdown = shutdown.NewKeeper(config.Provider, holder.IsAutoscaler(config.Holder))
	s.builder = report.Builder{Cluster: config.Name, Leader: config.Holder, Nodes: s.nodes, Losses: s.losses}
	s.reporter = report.NewReporter(s.builder, publish)
	s.jobs = newJobsStep(config, s.reporter, archive)
	return s
}

// forReconcile lists the steps of a whole pass, in order.
func (s *steps) forReconcile(cluster *spec.Cluster) []pass.Step {
	mode := s.forMode(cluster)
	return slices.Concat(
		[]pass.Step{s.session}, // Take the head's latest answer.
		s.planning(mode),
		[]pass.Step{
			s.collector,        // Save the logs of the lost nodes, before they are removed.
			mode.reconcileHead, // Replace a head that is missing, dead or outdated.
			s.launcher,         // Launch the planned workers.
			s.drainer,          // Ask the framework to release the workers that should go.
			s.terminator,       // Terminate those that it has released, and those that hold no work.
			s.releaser,         // Terminate again those that a queue holds on to.
			s.evacuator,        // Warn the framework of workers that are being preempted.
			head.StatusSender{Session: s.session, Nodes: s.nodes}, // Tell the framework what is pending.
			s.issuer,   // Have the certificates of new pods issued.
			s.serve,    // Keep Serve's applications applied, and their requests on the nodes that can answer.
			s.shutdown, // End the cluster if it has been idle for long enough, or has reached its lifetime.
			&s.meter,   // Add up what the cluster has cost.
			s.reporter, // Publish the status.
			s.jobs,     // Give each job a runner, and tell the runners how the cluster is doing.
		},
	)
}

// forHalt lists the steps of a pass that launches and removes nothing.
func (s *steps) forHalt(cluster *spec.Cluster) []pass.Step {
	last := []pass.Step{s.serve, s.shutdown, &s.meter, s.reporter, s.jobs}
	return slices.Concat([]pass.Step{s.session}, s.planning(s.forMode(cluster)), last)
}

// planning lists the steps that lead to a plan. They change nothing outside this process.
func (s *steps) planning(mode modeSteps) []pass.Step {
	return []pass.Step{
		planInput{s.backoffs},                // Take the limits from the file and the pins, and add up the demand.
		s.nodes,                              // Update what is known about each node.
		mode.awaitHead,                       // Hold launches back until there is a head to join.
		gang.Step{Nodes: s.nodes},            // Find the vacant seats in the head's gang.
		s.losses,                             // Record the nodes that were lost, and back off their types.
		mode.launchesInFlight,                // Count the nodes that are being created.
		actuate.Budget{Launcher: s.launcher}, // Apply launch_rate.
		&s.planner,                           // Decide.
		gang.CountRemovals{},                 // Keep the seats of the members that go for their replacements.
		head.HoldRemovals{},                  // Remove no worker while a new head is taking the workers over.
	}
}

// modeSteps are the steps that depend on who makes the pods.
type modeSteps struct {
	awaitHead, launchesInFlight, reconcileHead pass.Step
}

func (s *steps) forMode(cluster *spec.Cluster) modeSteps {
	if cluster.Mode.OperatorManaged() {
		// The operator keeps the head, and has each worker wait for it.
		return modeSteps{
			awaitHead:        noStep{},
			launchesInFlight: actuate.OperatorLaunches{Launcher: s.launcher},
			reconcileHead:    noStep{},
		}
	}
	return modeSteps{
		awaitHead:        head.Gate{Nodes: s.nodes},
		launchesInFlight: actuate.PodLaunches{Launcher: s.launcher},
		reconcileHead:    head.Keeper{Nodes: s.nodes, Launcher: s.launcher, Terminator: s.terminator},
	}
}

type noStep struct{}

func (noStep) Run(*pass.Pass) {}
