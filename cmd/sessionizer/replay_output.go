package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/tools/resultfile"
)

// outputFile is the file of replay --output. A signal that ends the process deletes its draft.
type outputFile struct {
	*resultfile.File
	signals chan os.Signal
}

// createOutput begins the file. The caller must call Discard once, which leaves a committed file alone.
func createOutput(path string, cfg *pipeline.Pipeline) (*outputFile, error) {
	var columns resultfile.Columns
	columns.Type, columns.Star = cfg.ResultType()
	file, err := resultfile.Create(path, columns)
	if errors.Is(err, resultfile.ErrUnknownEnding) {
		return nil, config.Errorf("--output %s: %w", path, err)
	}
	if err != nil {
		return nil, err
	}

	out := &outputFile{File: file, signals: make(chan os.Signal, 1)}
	for _, ending := range []os.Signal{os.Interrupt, syscall.SIGTERM, syscall.SIGHUP} {
		if !signal.Ignored(ending) {
			signal.Notify(out.signals, ending)
		}
	}
	go out.exitOnSignal()
	return out, nil
}

// exitOnSignal exits with the status that a shell gives a process which the signal has killed.
func (o *outputFile) exitOnSignal() {
	const killedBySignal = 128
	if number, received := (<-o.signals).(syscall.Signal); received {
		o.File.Discard()
		os.Exit(killedBySignal + int(number))
	}
}

// Discard deletes the draft, and stops watching for signals.
func (o *outputFile) Discard() {
	o.File.Discard()
	signal.Stop(o.signals)
	close(o.signals)
}
