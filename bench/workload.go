//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

// In each gap of 30 minutes there are a million events, which keeps 200,000 sessions open.
const eventsPerGap = 1_000_000

var jobSettings = []string{config.Prefix + "TIME=ts", config.Prefix + "QUERY=" + rig.SessionQuery}

func events(n int) iter.Seq[clickstream.Event] {
	return func(yield func(clickstream.Event) bool) {
		g := clickstream.New(rig.Clicks(eventsPerGap))
		for range n {
			if !yield(g.Next()) {
				return
			}
		}
	}
}

func (b *bench) writeFile() (size int64, err error) {
	return rig.WriteLines(b.file, func(yield func([]byte) bool) {
		for event := range events(b.events) {
			if !yield(event.Value) {
				return
			}
		}
	})
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only on wrong arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// unmarshal times encoding/json alone, on events that are already in memory.
func (b *bench) unmarshal(ctx context.Context) (c cost, err error) {
	var fields struct {
		User  string `json:"user_id"`
		Time  string `json:"ts"`
		Cents int64  `json:"cents"`
	}
	var text []byte
	var ends []int
	timeBatch := func() {
		before := ownCPU()
		start := 0
		for _, end := range ends {
			if failure := json.Unmarshal(text[start:end], &fields); failure != nil {
				err = failure
			}
			start = end
		}
		c.cpu += ownCPU() - before
		text = text[:0]
		ends = ends[:0]
	}
	for event := range events(b.events) {
		text = append(text, event.Value...)
		ends = append(ends, len(text))
		if len(ends) == 20_000 {
			timeBatch()
		}
	}
	timeBatch()
	return c, errors.Join(err, ctx.Err())
}

// execute runs the binary to its end.
func (b *bench) execute(ctx context.Context, settings []string, stdout io.Writer, args ...string) (cost, error) {
	command := exec.CommandContext(ctx, b.binary, args...)
	command.Env = slices.Concat(jobSettings, b.settings, settings)
	command.Stdout = stdout
	usage, err := rig.Execute(command)
	return cost{cpu: usage.CPU, wall: usage.Wall, peakBytes: usage.PeakBytes}, err
}

// tally checks that results account for every event.
type tally struct{ sessions, events int64 }

func (t *tally) add(result []byte) error {
	var session struct {
		Events int64 `json:"events"`
	}
	err := json.Unmarshal(result, &session)
	t.sessions = t.sessions + 1
	t.events = t.events + session.Events
	return err
}

func (b *bench) verify(t tally) error {
	if *b.sessions == 0 {
		*b.sessions = t.sessions
	}
	if want := (tally{*b.sessions, int64(b.events)}); t != want {
		return fmt.Errorf("the results add up to %+v, not %+v", t, want)
	}
	return nil
}

func (b *bench) replay(ctx context.Context) (cost, error) {
	var t tally
	c, err := b.replayFile(ctx, nil, t.add)
	if err != nil {
		return c, err
	}
	return c, b.verify(t)
}

func (b *bench) replayInProcess(context.Context) error {
	cfg, _, err := pipeline.Load(jobSettings)
	if err != nil {
		return err
	}
	input := replay.Input{Name: b.file, Open: func() (io.ReadCloser, error) { return os.Open(b.file) }}
	_, err = replay.Run(&cfg.Job, []replay.Input{input}, replay.Options{Results: io.Discard, Log: notice.New(slog.Default())})
	return err
}
