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
	lettersPath := flags.String("dead-letters", "", "")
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
	inputs, size, err := p.replayInputs(paths, *lettersPath)
	if err != nil {
		return err
	}
	status := replay.NewStatusLine(p.stderr, size)
	options := replay.Options{
		Results: status.Above(p.stdout), Log: notice.New(p.logger(status.Above(p.stderr), slog.LevelInfo)), Progress: status.Show,
	}
	if *lettersPath != "" {
		letters, createErr := os.Create(*lettersPath)
		if createErr != nil {
			return createErr
		}
		defer func() { err = errors.Join(err, letters.Close()) }()
		options.DeadLetters = letters
	}
	began := time.Now()
	summary, err := replay.Run(&cfg.Job, inputs, options)
	status.Clear()
	fmt.Fprintf(p.stderr, "%s, in %s\n", summary, time.Since(began).Round(time.Millisecond))
	if summary.Losses > 0 {
		fmt.Fprintf(p.stderr, "Values that could not be used, and counted as NULL: %d. The warnings above name their expressions.\n", summary.Losses)
	}
	if rejected := summary.Counts[engine.Late] + summary.Counts[engine.Bad]; rejected > 0 && *lettersPath == "" {
		fmt.Fprintln(p.stderr, "--dead-letters FILE keeps the rejected records, each with its reason.")
	}
	return err
}

// replayInputs checks the files before any is read. Their size is 0 if unknown.
func (p *process) replayInputs(paths []string, lettersPath string) (inputs []replay.Input, size int64, err error) {
	if len(paths) == 0 {
		paths = []string{"-"}
	}
	letters, _ := os.Stat(lettersPath) // nil if there is no such file yet
	for _, path := range paths {
		input := replay.Input{Name: path, Open: func() (io.ReadCloser, error) { return os.Open(path) }}
		var info os.FileInfo
		if path == "-" {
			input = replay.Input{Name: "stdin", Open: func() (io.ReadCloser, error) { return io.NopCloser(p.stdin), nil }}
			if file, ok := p.stdin.(*os.File); ok {
				info, _ = file.Stat()
			}
		} else if info, err = os.Stat(path); err != nil {
			return nil, 0, err
		}
		switch {
		case info == nil:
		case info.IsDir():
			return nil, 0, fmt.Errorf("%s is a folder; name the files in it", path)
		case info.Mode().IsRegular() && os.SameFile(info, letters):
			return nil, 0, config.Errorf("--dead-letters would overwrite the input %s", input.Name)
		default:
			size += info.Size()
		}
		inputs = append(inputs, input)
	}
	return inputs, size, nil
}
