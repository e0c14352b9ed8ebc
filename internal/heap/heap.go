// Package heap tunes the garbage collector for podscale's own programs.
package heap

import (
	"os"
	"runtime"
	"runtime/debug"
)

// Tune lets the heap grow by a third plus 8 MiB between collections, unless GOGC is set. Go's default lets the heap
// double, which collects too often for a small cluster and wastes too much memory for a large one.
//
// The setting lasts until the returned function is called, so write `defer heap.Tune()()` in main.
func Tune() (end func()) {
	if os.Getenv("GOGC") != "" {
		return func() {}
	}
	debug.SetGCPercent(33)
	// The collector counts the ballast as live heap, and a third of it is the 8 MiB. Its pages are never written, so
	// it uses no physical memory.
	ballast := make([]byte, 24<<20)
	return func() { runtime.KeepAlive(ballast) }
}
