package simulation

import (
	"fmt"
	"hash"
	"hash/fnv"
	"io"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/podscale/podscale/provider"
)

// world is one run: its seed, its clusters and processes, and what has happened so far.
//
// Its mutex guards all state of the models. Nobody waits while holding it.
type world struct {
	sync.Mutex
	seed     uint64
	began    time.Time
	clusters map[string]*cluster
	// processes has every process that was ever started.
	processes []*process

	// jobs has the documents by name, and admitted the incarnation that owns each job's inputs.
	jobs     map[string]*storedJob
	admitted map[provider.JobRef]string
	// drivers has every driver that was ever made, and driverEvents every state of those, in order.
	drivers        []*driver
	driverEvents   []driverEvent
	driversChanged signal
	jobChecker     *jobChecker
	// startAutoscaler, if set, runs the autoscaler that a bootstrap asks for.
	startAutoscaler func(*cluster)

	// rates has, for each fault that strikes a request, its probability. It is empty once the storm is over.
	rates map[fault]float64
	// outageUntil is when the API server answers again.
	outageUntil time.Time
	// lastArrival is when the last of the late writes arrives.
	lastArrival time.Time
	counts      map[fault]int
	// endings counts the clusters that have ended by themselves, by the reason's code.
	endings map[string]int

	// history is a digest of all that has happened, and trace, if set, gets it as text.
	history hash.Hash64
	trace   io.Writer
	// broken is the first invariant that was broken.
	broken string
}

func newWorld(seed uint64, trace io.Writer) *world {
	return &world{
		seed:     seed,
		began:    time.Now(),
		clusters: map[string]*cluster{},
		jobs:     map[string]*storedJob{},
		admitted: map[provider.JobRef]string{},
		counts:   map[fault]int{},
		endings:  map[string]int{},
		history:  fnv.New64a(),
		trace:    trace,
	}
}

// locked runs a function under the world's mutex.
func (w *world) locked(do func()) {
	w.Lock()
	defer w.Unlock()
	do()
}

// after runs a function under the mutex, once a span has passed.
func (w *world) after(span time.Duration, do func()) { time.AfterFunc(span, func() { w.locked(do) }) }

// note adds something that has happened to the history. The caller holds the mutex.
func (w *world) note(format string, args ...any) {
	line := fmt.Sprintf("%13.9f ", time.Since(w.began).Seconds()) + fmt.Sprintf(format, args...) + "\n"
	_, _ = io.WriteString(w.history, line)
	if w.trace != nil {
		_, _ = io.WriteString(w.trace, line)
	}
}

// fail notes a broken invariant. The caller holds the mutex.
func (w *world) fail(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	w.note("BROKEN: %s", message)
	if w.broken == "" {
		w.broken = fmt.Sprintf("at %s: %s", time.Since(w.began), message)
	}
}

// dice gives the random numbers of one decision.
type dice struct{ *rand.Rand }

// dice depends on the seed, the time and a name, and not on how many decisions came before. So it does not matter in
// which order goroutines run that were woken together.
func (w *world) dice(names ...string) dice {
	const prime = 1099511628211
	sum := uint64(time.Since(w.began))
	for _, name := range names {
		for i := range len(name) {
			sum = (sum ^ uint64(name[i])) * prime
		}
	}
	return dice{rand.New(rand.NewPCG(w.seed*0x9e3779b97f4a7c15^sum, sum*prime))}
}

func (d dice) between(least, most time.Duration) time.Duration {
	return least + time.Duration(d.Int64N(int64(most-least)))
}

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// strikes decides whether a fault hits a request, and counts it if so. The caller holds the mutex.
func (w *world) strikes(d dice, f fault, who string) bool {
	if d.Float64() >= w.rates[f] {
		return false
	}
	w.count(f, who)
	return true
}

// count notes a fault that has hit something. The caller holds the mutex.
func (w *world) count(f fault, who string) {
	w.counts[f]++
	w.note("fault: %s: %s", f, who)
}

// signal wakes all who wait for a change. The world's mutex guards it.
type signal struct{ channel chan struct{} }

func (s *signal) next() <-chan struct{} {
	if s.channel == nil {
		s.channel = make(chan struct{})
	}
	return s.channel
}

func (s *signal) fire() {
	if s.channel != nil {
		close(s.channel)
		s.channel = nil
	}
}
