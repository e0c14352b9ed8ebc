// Package simulation tests podscale's host by deterministic simulation. All of it is in the test files.
//
// The real controller and the real Up, Down, Scale, Request and CreateNodes run in several simulated processes, against
// a model of the API server, the plugin and Ray. They run on the fake clock of testing/synctest, which moves only when
// every goroutine waits. Each wait has a length in nanoseconds that a hash of the seed decides, so no two goroutines
// wake at the same time, and a seed replays exactly.
//
// docs/performance.md says how to run it, and how to add a fault or an invariant.
package simulation
