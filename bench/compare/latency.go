//go:build linux

package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/bench/compare/reference"
	"github.com/sessionizer/sessionizer/bench/compare/report"
	"github.com/sessionizer/sessionizer/bench/internal/rig"
)

const (
	liveRate      = 20_000 // events a second
	defaultCommit = 500 * time.Millisecond
)

func (c *comparison) measureLatency(ctx context.Context) error {
	for _, w := range []report.Workload{report.Direct, report.Shuffled} {
		delete(c.report.Latency, w)
		l, err := c.latency(ctx, w == report.Shuffled)
		if err != nil {
			return err
		}
		log.Printf("latency, %s: %+v", w, l)
		c.report.Latency[w] = l
	}
	return nil
}

// sending is an event's time, and when it was handed to the producer. That is zero for one that is not timed.
type sending struct{ event, sent time.Time }

type sendingKey struct{}

// advances holds each partition's events that moved its watermark.
type advances [rig.Partitions][]sending

func (a *advances) add(partition int32, s sending) {
	if before := a[partition]; len(before) == 0 || s.event.After(before[len(before)-1].event) {
		a[partition] = append(before, s)
	}
}

// closed returns when the event was sent that took the lowest watermark of some partitions to a session's end.
// It is zero if that event was not timed, or if there is none.
func (a *advances) closed(end time.Time, partitions ...int) (sent time.Time) {
	for _, p := range partitions {
		i, _ := slices.BinarySearchFunc(a[p], end.Add(watermarkDelay), func(s sending, t time.Time) int { return s.event.Compare(t) })
		if i == len(a[p]) {
			return time.Time{}
		}
		if a[p][i].sent.After(sent) {
			sent = a[p][i].sent
		}
	}
	return sent
}

// latency sends a backlog that opens the usual number of sessions, and then 3 s and 30 s of events at the live rate.
// It times the sessions that the last part closes.
func (c *comparison) latency(ctx context.Context, shuffled bool) (report.Latency, error) {
	backlog := c.scaled(eventsPerGap * 6 / 5)
	untimed := c.scaled(3 * liveRate)
	timed := c.scaled(30 * liveRate)
	stream := input.Clicks(backlog+untimed+timed, c.scaled(eventsPerGap))
	stream.Dealt = shuffled
	type arrival struct {
		result []byte
		at     time.Time
	}
	var arrivals []arrival
	var moved advances
	err := c.runLive(ctx, stream, defaultCommit, func(result []byte) { arrivals = append(arrivals, arrival{result, time.Now()}) }, func(l live) error {
		l.topic.producer.Written = func(r *kgo.Record) {
			if s, ok := r.Context.Value(sendingKey{}).(sending); ok {
				moved.add(r.Partition, s)
			}
		}
		if err := c.sendAndWait(ctx, l, backlog); err != nil {
			return err
		}
		began := time.Now()
		for i := 0; i < untimed+timed && ctx.Err() == nil; i++ {
			event, _ := l.next()
			time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / liveRate)))
			s := sending{event: event.Time}
			if i >= untimed {
				s.sent = time.Now()
			}
			l.topic.send(context.WithValue(ctx, sendingKey{}, s), event)
		}
		time.Sleep(3 * defaultCommit) // or the last results would queue behind the closing of all sessions
		return ctx.Err()
	})
	if err != nil {
		return report.Latency{}, err
	}

	var delays []time.Duration
	for _, a := range arrivals {
		var result reference.Result
		if err := json.Unmarshal(a.result, &result); err != nil {
			return report.Latency{}, err
		}
		deciding := []int{rig.PartitionOf([]byte(result.User))}
		if shuffled {
			deciding = deciding[:0]
			for p := range rig.Partitions {
				deciding = append(deciding, p)
			}
		}
		if sent := moved.closed(result.Window.End, deciding...); !sent.IsZero() {
			delays = append(delays, a.at.Sub(sent))
		}
	}
	slices.Sort(delays)
	if len(delays) == 0 || delays[0] < 0 {
		return report.Latency{}, errors.New("no session was timed, or one came out before the event that closes it")
	}
	n := len(delays)
	return report.Latency{Commit: defaultCommit, Sessions: n, P50: delays[n/2], P99: delays[n*99/100], Max: delays[n-1]}, nil
}
