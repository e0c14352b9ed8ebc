// Package version says which build of podscale this is.
package version

import "runtime/debug"

// stamped is set by the Makefile, through the linker.
var stamped string

// String is the stamped version, or else the one that `go install` recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); stamped == "" && ok {
		return info.Main.Version
	}
	return stamped
}
