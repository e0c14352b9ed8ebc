// Package version reports the version of this build of podscale.
package version

import "runtime/debug"

// stamped is set by the Makefile, with the linker's -X flag.
var stamped string

// String returns the version that the Makefile set, or else the module version that the go command recorded.
func String() string {
	if info, ok := debug.ReadBuildInfo(); stamped == "" && ok {
		return info.Main.Version
	}
	return stamped
}
