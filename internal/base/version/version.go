// Package version says which release of sessionizer this is.
package version

import (
	"cmp"
	"runtime/debug"
)

// stamp is set by the linker, in the image and the release archives.
var stamp string

// String returns the version that the linker stamped. Without a stamp, it returns the module's version, which both
// go install and go build in a checkout record. Without either, it returns "(devel)".
func String() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(stamp, module, "(devel)")
}
