package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/pipeline/tablefile"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

func (p *process) replay(args []string) (err error) {
	flags := flag.NewFlagSet("replay", flag.ContinueOnError)
	deadLettersPath := flags.String("dead-letters", "", "")
	standIns := standInFlag(flags)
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

	memory.PaceTightly()
	if err := p.loadReplayTables(cfg, standIns, *deadLettersPath); err != nil {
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

func (p *process) loadReplayTables(cfg *pipeline.Pipeline, standIns map[string]string, deadLettersPath string) error {
	deadLetters, _ := os.Stat(deadLettersPath) // nil if there is no such file yet
	for _, t := range cfg.Job.Plan.Tables {
		path := standIns[t.Name]
		if t.IsFile {
			path = tablefile.Locate(t.Name, cfg.Query.File)
		}
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && os.SameFile(info, deadLetters) {
			return config.Errorf("--dead-letters would overwrite the table %s", path)
		}
	}

	log := p.logger(p.stderr, slog.LevelInfo)
	if err := cfg.StandInForTopics(standIns, log); err != nil {
		return err
	}
	return cfg.ReadTableFiles(nil, log)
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
	switch path {
	case "-":
		input, info := p.stdinInput("stdin")
		return input, info, nil
	case "/dev/stdin": // not every system opens this afresh
		input, info := p.stdinInput(path)
		return input, info, nil
	}

	info, err := os.Stat(path)
	if err != nil {
		return replay.Input{}, nil, err
	}
	input := replay.Input{Name: path, IsRegular: info.Mode().IsRegular()}
	input.Open = func() (io.ReadCloser, error) { return os.Open(path) }
	return input, info, nil
}

// stdinInput treats a regular file that the shell has opened, as with "< FILE", like one that is named. Such a file
// is read from where the shell has left it.
func (p *process) stdinInput(name string) (replay.Input, os.FileInfo) {
	input := replay.Input{Name: name}
	input.Open = func() (io.ReadCloser, error) { return io.NopCloser(p.stdin), nil }
	file, isFile := p.stdin.(*os.File)
	if !isFile {
		return input, nil
	}
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return input, info
	}
	start, err := file.Seek(0, io.SeekCurrent)
	if err != nil {
		return input, info
	}

	// The file counts as read from here on, so that naming it again gives nothing, as with a pipe.
	_, _ = file.Seek(0, io.SeekEnd)
	input.IsRegular = true
	input.Open = func() (io.ReadCloser, error) {
		return io.NopCloser(io.NewSectionReader(file, start, math.MaxInt64-start)), nil
	}
	return input, info
}
