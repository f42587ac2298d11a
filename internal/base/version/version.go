// Package version says which release of sessionizer this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// stamp is set by the linker, in the image and the release archives.
var stamp string

// String returns the stamped version, or else the module's, as go install and go
// build in a checkout record it, or else "(devel)".
func String() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(stamp, module, "(devel)")
}
