//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"os"
	"time"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
	"github.com/sessionizer/sessionizer/internal/tools/replay"
)

// eventsPerGap is the number of events in each gap of 30 minutes. It keeps 200,000 sessions open.
const eventsPerGap = 1_000_000

var jobSettings = rig.Environ("TIME=ts", "QUERY="+rig.SessionQuery)

// events yields the first n clicks. Each event's bytes are valid only until the next event.
func events(n int) iter.Seq[clickstream.Event] { return clicks(rig.Clicks(eventsPerGap), n) }

// clicks is events for any stream.
func clicks(options clickstream.Options, n int) iter.Seq[clickstream.Event] {
	return func(yield func(clickstream.Event) bool) {
		g := clickstream.New(options)
		for range n {
			if !yield(g.Next()) {
				return
			}
		}
	}
}

// runSessions measures plain sessions in replay, and then their memory.
func (b *bench) runSessions(ctx context.Context) error {
	unmarshal := &workload{name: "encoding/json", measure: b.unmarshal}
	replay := &workload{name: "replay", target: 4, base: unmarshal, measure: b.replay}
	if err := b.measure(ctx, []*workload{unmarshal, replay}); err != nil {
		return err
	}
	fmt.Printf("Each run gave %d sessions that hold every event.\n\n", *b.sessions)
	if err := b.profileReplay(ctx); err != nil {
		return err
	}

	defer fmt.Println()
	if err := b.printAllocations(ctx, "replay", b.replayInProcess); err != nil {
		return err
	}
	if err := b.printServiceAllocations(ctx); err != nil {
		return err
	}
	return b.printHeap()
}

// unmarshal times encoding/json alone, on events that are already in memory.
func (b *bench) unmarshal(ctx context.Context) (cost, error) {
	const batchEvents = 20_000
	var (
		total cost
		text  []byte // the events of a batch, end to end
		ends  []int  // where each event ends in text
		seen  int
	)
	for event := range events(b.events) {
		text = append(text, event.Value...)
		ends = append(ends, len(text))
		seen++
		if len(ends) < batchEvents && seen < b.events {
			continue
		}

		cpu, err := timeUnmarshal(text, ends)
		if err != nil {
			return total, err
		}
		total.cpu += cpu
		text = text[:0]
		ends = ends[:0]
	}
	return total, ctx.Err()
}

func timeUnmarshal(text []byte, ends []int) (time.Duration, error) {
	var fields struct {
		User  string `json:"user_id"`
		Time  string `json:"ts"`
		Cents int64  `json:"cents"`
	}
	before := ownCPU()
	start := 0
	for _, end := range ends {
		if err := json.Unmarshal(text[start:end], &fields); err != nil {
			return 0, err
		}
		start = end
	}
	return ownCPU() - before, nil
}

// tally adds up a run's results.
type tally struct{ sessions, events int64 }

func (t *tally) add(result []byte) error {
	var session struct {
		Events int64 `json:"events"`
	}
	err := json.Unmarshal(result, &session)
	t.sessions++
	t.events += session.Events
	return err
}

// verify checks that a run's sessions hold every event, and are as many as the first run gave.
func (b *bench) verify(t tally) error {
	if *b.sessions == 0 {
		*b.sessions = t.sessions
	}
	if want := (tally{sessions: *b.sessions, events: int64(b.events)}); t != want {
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
	input := replay.Input{Name: b.file, IsRegular: true}
	input.Open = func() (io.ReadCloser, error) { return os.Open(b.file) }
	options := replay.Options{Results: io.Discard, Log: notice.New(slog.Default())}
	_, err = replay.Run(&cfg.Job, []replay.Input{input}, options)
	return err
}
