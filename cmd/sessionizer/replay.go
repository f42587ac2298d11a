package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

func (p *process) replay(args []string) (err error) {
	flags := flag.NewFlagSet("replay", flag.ContinueOnError)
	deadLettersPath := flags.String("dead-letters", "", "")
	paths, err := parseFlags(flags, args)
	if err != nil {
		return err
	}

	cfg, err := p.loadConfig()
	if err != nil {
		return err
	}
	if err := cfg.ForReplay(); err != nil {
		return err
	}
	inputs, inputBytes, err := p.replayInputs(paths, *deadLettersPath)
	if err != nil {
		return err
	}

	status := replay.NewStatusLine(p.stderr, inputBytes)
	options := replay.Options{
		Results:  status.Above(p.stdout),
		Log:      notice.New(p.logger(status.Above(p.stderr), slog.LevelInfo)),
		Progress: status.Show,
	}
	if *deadLettersPath != "" {
		deadLetters, createErr := os.Create(*deadLettersPath)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, deadLetters.Close()) }()
		options.DeadLetters = deadLetters
	}

	began := time.Now()
	summary, err := replay.Run(&cfg.Job, inputs, options)
	status.Clear()
	p.printReplaySummary(summary, time.Since(began), options.DeadLetters != nil)
	return err
}

func (p *process) printReplaySummary(summary replay.Summary, elapsed time.Duration, keptDeadLetters bool) {
	fmt.Fprintf(p.stderr, "%s, in %s\n", summary, elapsed.Round(time.Millisecond))
	if summary.Losses > 0 {
		fmt.Fprintf(p.stderr, "Values that could not be used, and counted as NULL: %d. "+
			"The warnings above name their expressions.\n", summary.Losses)
	}

	rejected := summary.Counts[engine.Late] + summary.Counts[engine.Bad]
	if rejected > 0 && !keptDeadLetters {
		fmt.Fprintln(p.stderr, "--dead-letters FILE keeps the rejected records, each with its reason.")
	}
}

// replayInputs checks all the files before any is read, and adds up their sizes as far as those are known.
// With no paths, the input is stdin.
func (p *process) replayInputs(paths []string, deadLettersPath string) (inputs []replay.Input, size int64, err error) {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	deadLetters, _ := os.Stat(deadLettersPath) // nil if there is no such file yet

	for _, path := range paths {
		input, info, err := p.replayInput(path)
		if err != nil {
			return nil, 0, err
		}
		inputs = append(inputs, input)
		if info == nil {
			continue
		}

		if info.IsDir() {
			return nil, 0, fmt.Errorf("%s is a folder; name the files in it", path)
		}
		if info.Mode().IsRegular() && os.SameFile(info, deadLetters) {
			return nil, 0, config.Errorf("--dead-letters would overwrite the input %s", input.Name)
		}
		size += info.Size()
	}
	return inputs, size, nil
}

// replayInput returns the input at a path, where "-" is stdin. The FileInfo is nil if stdin is not a file.
func (p *process) replayInput(path string) (replay.Input, os.FileInfo, error) {
	if path != "-" {
		info, err := os.Stat(path)
		open := func() (io.ReadCloser, error) { return os.Open(path) }
		return replay.Input{Name: path, Open: open}, info, err
	}

	var info os.FileInfo
	if file, ok := p.stdin.(*os.File); ok {
		info, _ = file.Stat()
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(p.stdin), nil }
	return replay.Input{Name: "stdin", Open: open}, info, nil
}
