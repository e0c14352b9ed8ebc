// Package heap tunes the garbage collector for podscale's own programs.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

// Tune lets the heap grow by 8 MiB and a third between collections, unless GOGC is set. Go's own rule, to let it double,
// collects too often for a small cluster and wastes too much for a large one. Defer the call of the result in main.
func Tune() (end func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(33)
	ballast := make([]byte, 24<<20) // never touched, so it takes no memory
	return func() { runtime.KeepAlive(ballast) }
}
