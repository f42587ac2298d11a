package main

import (
	"context"
	"flag"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
)

// healthcheck asks the running service whether it is healthy, or ready. It reads only the settings of telemetry, so
// a query file that has changed under the service cannot fail it.
func (p *process) healthcheck(args []string) error {
	flags := flag.NewFlagSet("healthcheck", flag.ContinueOnError)
	ready := flags.Bool("ready", false, "")
	if err := parseOnlyFlags(flags, args); err != nil {
		return err
	}

	settings, err := config.LoadTelemetry(p.environ)
	if err != nil {
		return err
	}

	if err := telemetry.Probe(context.Background(), settings.HTTPAddr, *ready); err != nil {
		return err
	}
	_, err = fmt.Fprintln(p.stdout, "ok")
	return err
}
