package main

import (
	"flag"
	"fmt"
	"runtime"

	"github.com/sessionizer/sessionizer/internal/base/version"
)

func (p *process) version(args []string) error {
	if err := parseOnlyFlags(flag.NewFlagSet("version", flag.ContinueOnError), args); err != nil {
		return err
	}

	_, err := fmt.Fprintf(p.stdout, "sessionizer %s %s %s/%s\n",
		version.String(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return err
}
