package main

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/pipeline/tablefile"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

// replayFlags are the arguments of replay.
type replayFlags struct {
	paths               []string
	query, queryFile    string
	output, deadLetters string
	standIns            map[string]string
	strict              bool
}

func parseReplayFlags(args []string) (f replayFlags, err error) {
	flags := flag.NewFlagSet("replay", flag.ContinueOnError)
	for name, to := range map[string]*string{"query": &f.query, "query-file": &f.queryFile, "output": &f.output} {
		flags.Func(name, "", func(text string) error {
			*to = text
			if strings.TrimSpace(text) == "" {
				return errors.New("it is empty")
			}
			return nil
		})
	}
	flags.StringVar(&f.deadLetters, "dead-letters", "", "")
	flags.BoolVar(&f.strict, "strict", false, "")
	f.standIns = standInFlag(flags)

	f.paths, err = parseFlags(flags, args)
	if err == nil && f.query != "" && f.queryFile != "" {
		err = config.Errorf("--query and --query-file are both given, but a query comes from one place")
	}
	return f, err
}

// withQuery returns the environment with the flags' query, if they have one, in place of its own.
func (f replayFlags) withQuery(environ []string) []string {
	const (
		query     = config.Prefix + "QUERY="
		queryFile = config.Prefix + "QUERY_FILE="
	)
	if f.query == "" && f.queryFile == "" {
		return environ
	}
	environ = slices.DeleteFunc(slices.Clone(environ), func(variable string) bool {
		return strings.HasPrefix(variable, query) || strings.HasPrefix(variable, queryFile)
	})
	if f.query != "" {
		return append(environ, query+f.query)
	}
	return append(environ, queryFile+f.queryFile)
}

func (p *process) replay(args []string) error {
	flags, err := parseReplayFlags(args)
	if err != nil {
		return err
	}
	p.environ = flags.withQuery(p.environ)
	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	if err := cfg.ForReplay(); err != nil {
		return err
	}

	log := p.logger(p.stderr, slog.LevelInfo)
	inputs, err := eventfile.Find(flags.paths, p.stdin, func(message string) { log.Warn(message) })
	if err != nil {
		return err
	}
	if err := flags.checkOverwrites(cfg, inputs); err != nil {
		return err
	}

	memory.PaceTightly()
	if err := cfg.StandInForTopics(flags.standIns, log); err != nil {
		return err
	}
	if err := cfg.ReadTableFiles(nil, log); err != nil {
		return err
	}

	summary, err := p.runReplay(cfg, inputs, flags)
	flaws := summary.Flaws()
	if err == nil && flags.strict && len(flaws) > 0 {
		return fmt.Errorf("--strict: %s", strings.Join(flaws, "; "))
	}
	return err
}

// runReplay writes the results, the dead letters and the summary.
func (p *process) runReplay(
	cfg *pipeline.Pipeline, inputs []replay.Input, flags replayFlags,
) (summary replay.Summary, err error) {
	status := replay.NewStatusLine(p.stderr, eventfile.TotalSize(inputs))
	options := replay.Options{
		Results:  status.Above(p.stdout),
		Log:      notice.New(p.logger(status.Above(p.stderr), slog.LevelInfo)),
		Progress: status.Show,
	}
	var output *outputFile
	if flags.output != "" {
		output, err = createOutput(flags.output, cfg)
		if err != nil {
			return summary, err
		}
		defer output.Discard()
		options.Results = output
	}
	if flags.deadLetters != "" {
		deadLetters, createErr := os.Create(flags.deadLetters)
		if createErr != nil {
			return summary, createErr
		}
		defer func() { err = errors.Join(err, deadLetters.Close()) }()
		options.DeadLetters = deadLetters
	}

	began := time.Now()
	summary, err = replay.Run(&cfg.Job, inputs, options)
	if output != nil && err == nil {
		err = output.Commit()
	}
	if output != nil && err != nil {
		err = fmt.Errorf("%w; %s is not written", err, flags.output)
	}
	status.Clear()
	p.printReplaySummary(summary, time.Since(began), options.DeadLetters != nil)
	return summary, err
}

// standInFlag defines --table, and returns the path that it gives for each topic.
func standInFlag(flags *flag.FlagSet) map[string]string {
	paths := map[string]string{}
	flags.Func("table", "", func(text string) error {
		topic, path, _ := strings.Cut(text, "=")
		if topic == "" || path == "" {
			return errors.New("use NAME=FILE, where NAME is a topic that the query joins")
		}
		if paths[topic] != "" {
			return fmt.Errorf("%s has a file already", topic)
		}
		paths[topic] = path
		return nil
	})
	return paths
}

// checkOverwrites refuses to write to a file that the replay reads, or to one file twice.
func (f replayFlags) checkOverwrites(cfg *pipeline.Pipeline, inputs []replay.Input) error {
	if f.output != "" && f.deadLetters != "" && isOnePlace(f.output, f.deadLetters) {
		return config.Errorf("--output and --dead-letters both name %s", f.output)
	}
	return errors.Join(
		f.checkOverwrite("--output", f.output, cfg, inputs),
		f.checkOverwrite("--dead-letters", f.deadLetters, cfg, inputs),
	)
}

func (f replayFlags) checkOverwrite(flagName, path string, cfg *pipeline.Pipeline, inputs []replay.Input) error {
	written, _ := os.Stat(path) // nil if there is no such file yet
	if written == nil || !written.Mode().IsRegular() {
		return nil
	}

	for _, input := range inputs {
		if os.SameFile(input.Info, written) {
			return config.Errorf("%s would overwrite the input %s", flagName, input.Name)
		}
	}
	for _, t := range cfg.Job.Plan.Tables {
		table := f.standIns[t.Name]
		if t.IsFile {
			table = tablefile.Locate(t.Name, cfg.Query.File)
		}
		if isSameFile(table, path) {
			return config.Errorf("%s would overwrite the table %s", flagName, table)
		}
	}
	if isSameFile(cfg.Query.File, path) {
		return config.Errorf("%s would overwrite the query %s", flagName, cfg.Query.File)
	}
	return nil
}

// isOnePlace reports whether two paths lead to one file, which need not exist yet.
func isOnePlace(a, b string) bool {
	return isSameFile(a, b) || filepath.Base(a) == filepath.Base(b) && isSameFile(filepath.Dir(a), filepath.Dir(b))
}

// isSameFile reports whether two paths lead to one file that exists.
func isSameFile(a, b string) bool {
	first, _ := os.Stat(a) // nil if there is no such file, which is the same as no other
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}

func (p *process) printReplaySummary(summary replay.Summary, elapsed time.Duration, keptDeadLetters bool) {
	fmt.Fprintf(p.stderr, "%s, in %s\n", summary, elapsed.Round(time.Millisecond))
	for _, table := range summary.Tables {
		fmt.Fprintln(p.stderr, table)
	}
	if summary.Losses > 0 {
		fmt.Fprintf(p.stderr, "Values that could not be used, and counted as NULL: %d. "+
			"The warnings above name their expressions.\n", summary.Losses)
	}

	if advice := summary.LateAdvice(); advice != "" {
		fmt.Fprintln(p.stderr, advice)
	}

	rejected := summary.Counts[engine.Late] + summary.Counts[engine.Bad]
	if rejected > 0 && !keptDeadLetters {
		fmt.Fprintln(p.stderr, "--dead-letters FILE keeps the rejected records, each with its reason.")
	}
}
