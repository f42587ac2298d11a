// Command sessionizer cuts a Kafka stream of events into sessions, exactly once.
//
// Each subcommand is a method of process, in the file that has its name. The methods only parse flags, load the
// settings and wire packages together. "sessionizer help" lists the subcommands and the settings.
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
	"sync"
	"syscall"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// The exit statuses.
const (
	exitDone   = 0
	exitFailed = 1
	exitWrong  = 2 // the settings, the query or the arguments are wrong
)

// process holds what a command gets from the operating system, so that a test can run any command.
type process struct {
	environ        []string
	stdin          io.Reader
	stdout, stderr io.Writer

	// isService says that the command is the service, whose log is likely to be read by a program.
	isService bool

	// The log's settings are loaded once, at the start of a command, since a load can touch the environment.
	loadLogSettings sync.Once
	logSettings     config.Telemetry
}

var commands = map[string]func(*process, []string) error{
	"check":       (*process).check,
	"demo":        (*process).demo,
	"generate":    (*process).generate,
	"healthcheck": (*process).healthcheck,
	"help":        (*process).help,
	"preview":     (*process).preview,
	"profile":     (*process).profile,
	"replay":      (*process).replay,
	"rescale":     (*process).rescale,
	"reset":       (*process).reset,
	"run":         (*process).run,
	"state":       (*process).state,
	"test":        (*process).test,
	"version":     (*process).version,
}

func main() {
	p := &process{
		environ: os.Environ(),
		stdin:   os.Stdin,
		stdout:  os.Stdout,
		stderr:  os.Stderr,
	}
	os.Exit(p.main(os.Args[1:]))
}

// main runs the command that the arguments name, and returns the exit status.
func (p *process) main(args []string) int {
	err := p.dispatch(args)
	if errors.Is(err, flag.ErrHelp) {
		err = p.help(nil)
	}
	if err != nil {
		return p.fail(err)
	}
	return exitDone
}

func (p *process) dispatch(args []string) error {
	if len(args) > 0 && args[0] == "--version" {
		return p.version(args[1:])
	}
	if len(args) == 0 || strings.HasPrefix(args[0], "-") {
		return p.run(args)
	}

	name := args[0]
	command, ok := commands[name]
	if !ok {
		names := slices.Sorted(maps.Keys(commands))
		return config.Errorf("unknown command %q, of %s%s", name, strings.Join(names, ", "), suggest.Hint(name, names))
	}
	return command(p, args[1:])
}

// loadConfig loads the pipeline from the environment, and logs the warnings.
func (p *process) loadConfig() (*pipeline.Pipeline, error) {
	cfg, warnings, err := pipeline.Load(p.environ)
	for _, warning := range warnings {
		p.logger(p.stderr, slog.LevelWarn).Warn(warning)
	}
	return cfg, err
}

// loadService is loadConfig for a command that needs all that the service needs.
func (p *process) loadService() (*pipeline.Pipeline, error) {
	cfg, err := p.loadConfig()
	if err != nil {
		return nil, err
	}
	limitMemory(cfg)
	return cfg, cfg.ForService()
}

// limitMemory holds a command that reads from Kafka, and its readers, to MEMORY_LIMIT.
func limitMemory(cfg *pipeline.Pipeline) { cfg.Kafka.Fetch.Memory = memory.Enforce(cfg.MemoryLimit) }

// untilSignal returns a context that SIGTERM or SIGINT ends. A second signal kills the process as usual.
func untilSignal() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
