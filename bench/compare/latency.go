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
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

const (
	liveRate      = 20_000 // events a second
	defaultCommit = 500 * time.Millisecond
)

func (c *comparison) measureLatency(ctx context.Context) error {
	for _, w := range []report.Workload{report.Shuffled, report.Direct} {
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

// sending is an event on its way to the broker.
type sending struct {
	event time.Time // the event time
	sent  time.Time // when the producer got the event, or zero if the event is not timed
}

// sendingKey is the key of a sending in its record's context.
type sendingKey struct{}

// advances holds, for each partition, the events that moved its watermark, in order.
type advances [rig.Partitions][]sending

func (a *advances) add(partition int32, s sending) {
	before := a[partition]
	if len(before) == 0 || s.event.After(before[len(before)-1].event) {
		a[partition] = append(before, s)
	}
}

// closed returns the time of sending of the event that took the lowest watermark of some partitions to a
// session's end. It returns zero if that event was not timed, or if there is no such event.
func (a *advances) closed(end time.Time, partitions ...int) (sent time.Time) {
	byEventTime := func(s sending, t time.Time) int { return s.event.Compare(t) }
	for _, p := range partitions {
		i, _ := slices.BinarySearchFunc(a[p], end.Add(watermarkDelay), byEventTime)
		if i == len(a[p]) {
			return time.Time{}
		}
		if a[p][i].sent.After(sent) {
			sent = a[p][i].sent
		}
	}
	return sent
}

// arrival is a committed result, with the time at which it was read.
type arrival struct {
	result []byte
	at     time.Time
}

// latency sends a backlog that opens the usual number of sessions, and then 3 s and 30 s of events at the
// live rate. It times the sessions that the last part closes.
func (c *comparison) latency(ctx context.Context, shuffled bool) (report.Latency, error) {
	backlog := c.scaled(backlogEvents)
	untimed := c.scaled(3 * liveRate)
	timed := c.scaled(30 * liveRate)
	stream := input.Clicks(backlog+untimed+timed, c.scaled(eventsPerGap))
	if shuffled {
		stream = stream.Shuffled()
	}

	var arrivals []arrival
	var moved advances
	arrive := func(result []byte) { arrivals = append(arrivals, arrival{result: result, at: time.Now()}) }
	err := c.runLive(ctx, stream, commonSettings(defaultCommit), arrive, func(l live) error {
		l.topic.producer.Written = func(r *kgo.Record) {
			if s, ok := r.Context.Value(sendingKey{}).(sending); ok {
				moved.add(r.Partition, s)
			}
		}
		if err := c.sendAndWait(ctx, l, backlog); err != nil {
			return err
		}
		l.sendAtRate(ctx, liveRate, untimed, labelUntimed)
		l.sendAtRate(ctx, liveRate, timed, labelTimed)
		// Without a pause, the last results would queue behind the closing of all sessions.
		time.Sleep(3 * defaultCommit)
		return ctx.Err()
	})
	if err != nil {
		return report.Latency{}, err
	}
	return moved.latency(arrivals, shuffled)
}

func labelUntimed(ctx context.Context, event clickstream.Event) context.Context {
	return context.WithValue(ctx, sendingKey{}, sending{event: event.Time})
}

func labelTimed(ctx context.Context, event clickstream.Event) context.Context {
	return context.WithValue(ctx, sendingKey{}, sending{event: event.Time, sent: time.Now()})
}

// latency returns the distribution of the time from the event that closed each session to its arrival.
func (a *advances) latency(arrivals []arrival, shuffled bool) (report.Latency, error) {
	var allPartitions []int
	for p := range rig.Partitions {
		allPartitions = append(allPartitions, p)
	}

	var delays []time.Duration
	for _, arrived := range arrivals {
		var result reference.Result
		if err := json.Unmarshal(arrived.result, &result); err != nil {
			return report.Latency{}, err
		}
		// After a shuffle, every partition's watermark must reach the session's end.
		partitions := allPartitions
		if !shuffled {
			partitions = []int{rig.PartitionOf([]byte(result.User))}
		}
		if sent := a.closed(result.Window.End, partitions...); !sent.IsZero() {
			delays = append(delays, arrived.at.Sub(sent))
		}
	}

	slices.Sort(delays)
	n := len(delays)
	if n == 0 || delays[0] < 0 {
		return report.Latency{}, errors.New("no session was timed, or one came out before the event that closes it")
	}
	return report.Latency{
		Commit:   defaultCommit,
		Sessions: n,
		P50:      delays[n/2],
		P99:      delays[n*99/100],
		Max:      delays[n-1],
	}, nil
}
