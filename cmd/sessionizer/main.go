// Command sessionizer cuts a Kafka stream of events into sessions, exactly once.
package main

import (
	"context"
	"errors"
	"flag"
	"io"
	"log/slog"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitWrong  = 2 // settings, query or arguments
)

// process is what a command gets from the operating system.
type process struct {
	environ        []string
	stdin          io.Reader
	stdout, stderr io.Writer
	isService      bool // so its log is likely to be read by a program
}

var commands = map[string]func(*process, []string) error{
	"run": (*process).run, "replay": (*process).replay, "demo": (*process).demo,
	"preview": (*process).preview, "generate": (*process).generate, "state": (*process).state, "reset": (*process).reset,
	"check": (*process).check, "healthcheck": (*process).healthcheck, "help": (*process).help, "version": (*process).version,
}

func main() {
	p := &process{environ: os.Environ(), stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	os.Exit(p.main(os.Args[1:]))
}

func (p *process) main(args []string) int {
	err := p.dispatch(args)
	if errors.Is(err, flag.ErrHelp) {
		err = p.help(nil)
	}
	if err == nil {
		return exitDone
	}
	return p.fail(err)
}

func (p *process) dispatch(args []string) error {
	switch {
	case len(args) > 0 && args[0] == "--version":
		return p.version(args[1:])
	case len(args) == 0 || strings.HasPrefix(args[0], "-"):
		return p.run(args)
	case commands[args[0]] == nil:
		names := slices.Sorted(maps.Keys(commands))
		return config.Errorf("unknown command %q, of %s%s", args[0], strings.Join(names, ", "), suggest.Hint(args[0], names))
	}
	return commands[args[0]](p, args[1:])
}

// parseFlags returns the other arguments, which may stand among the flags.
func parseFlags(flags *flag.FlagSet, args []string) (others []string, err error) {
	flags.SetOutput(io.Discard)
	for {
		if err := flags.Parse(args); err != nil {
			return nil, config.Errorf("%s: %w; `sessionizer help` lists the flags", flags.Name(), err)
		}
		if used := len(args) - flags.NArg(); flags.NArg() == 0 || used > 0 && args[used-1] == "--" {
			return append(others, flags.Args()...), nil
		}
		others = append(others, flags.Arg(0))
		args = flags.Args()[1:]
	}
}

// parseOnlyFlags is parseFlags for a command that takes nothing else.
func parseOnlyFlags(flags *flag.FlagSet, args []string) error {
	others, err := parseFlags(flags, args)
	if len(others) > 0 {
		return config.Errorf("%s takes no argument %q; settings are environment variables, which `sessionizer help` lists", flags.Name(), others[0])
	}
	return err
}

func (p *process) loadConfig() (*pipeline.Pipeline, error) {
	cfg, warnings, err := pipeline.Load(p.environ)
	for _, warning := range warnings {
		p.logger(p.stderr, slog.LevelWarn).Warn(warning)
	}
	return cfg, err
}

// loadService is loadConfig for a command that takes the service's settings.
func (p *process) loadService() (*pipeline.Pipeline, error) {
	cfg, err := p.loadConfig()
	if err != nil {
		return nil, err
	}
	return cfg, cfg.ForService()
}

// untilSignal returns a context that SIGTERM or SIGINT ends. A second one kills
// the process as usual.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
