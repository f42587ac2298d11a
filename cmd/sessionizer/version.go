package main

import (
	"flag"
	"fmt"
	"runtime"
	"runtime/debug"
)

func (p *process) version(args []string) error {
	if err := parseOnlyFlags(flag.NewFlagSet("version", flag.ContinueOnError), args); err != nil {
		return err
	}
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	_, err := fmt.Fprintf(p.stdout, "sessionizer %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
