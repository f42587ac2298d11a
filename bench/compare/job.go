//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/sessionizer/sessionizer/bench/compare/input"
	"github.com/sessionizer/sessionizer/bench/compare/reference"
	"github.com/sessionizer/sessionizer/bench/compare/report"
)

const (
	watermarkDelay = 5 * time.Second
	compression    = "snappy"
	warmUpEvents   = 1_000_000
)

// job is a workload on a topic, with the results that it must give.
type job struct {
	workload
	topic    *topic
	expected *reference.Expected
	commit   time.Duration

	binary   string   // the sessionizer that runs the job
	settings []string // of that sessionizer, besides its query and its servers

	// warmUp is the same job on a short input. It is nil if nothing is to be warmed up.
	warmUp *job
}

// commonSettings returns sessionizer's form of the settings that all engines share.
func commonSettings(commit time.Duration) []string {
	return []string{
		"COMMIT_INTERVAL=" + commit.String(),
		"WATERMARK_DELAY=" + watermarkDelay.String(),
		"KAFKA_COMPRESSION=" + compression,
	}
}

// prepare returns a workload's job.
func (c *comparison) prepare(ctx context.Context, w workload) (job, error) {
	log.Printf("%s: preparing", w.name)
	j, err := c.newJob(ctx, w, w.stream(c.scaled(w.events), c.scaled(eventsPerGap)))
	if err != nil {
		return j, err
	}
	log.Printf("%s: %d events, %.1f to a batch, must give %d results",
		w.name, j.topic.stream.Count, j.topic.producer.MeanBatch(), j.expected.Count())
	if c.isQuick() && len(c.rivalsIn(w)) == 0 {
		return j, nil
	}

	// The short input spans three gaps, so that most of its sessions close while others are open.
	warmUp, err := c.newJob(ctx, w, w.stream(c.scaled(warmUpEvents), c.scaled(warmUpEvents/3)))
	j.warmUp = &warmUp
	return j, err
}

// newJob fills a topic with a stream and the events that close its windows, and computes the results.
func (c *comparison) newJob(ctx context.Context, w workload, stream input.Stream) (job, error) {
	j := job{workload: w, commit: c.commit, binary: c.binary}
	if w.name == report.LongCommit {
		j.commit *= 10
	}
	j.settings = commonSettings(j.commit)

	t, err := c.newTopic(ctx, stream)
	if err != nil {
		return j, err
	}
	defer t.producer.Close()
	j.topic = t
	if err := c.applyFormat(ctx, &j); err != nil {
		return j, err
	}
	if err := c.applyGuest(ctx, &j); err != nil {
		return j, err
	}

	events := reference.NewLog(stream.Count)
	for event := range stream.Events {
		events.Add(event)
		t.send(ctx, event)
		if ctx.Err() != nil {
			return j, ctx.Err()
		}
	}
	if err := t.finish(ctx); err != nil {
		return j, err
	}
	if mean := t.producer.MeanBatch(); stream.IsInFives && (mean < 4.5 || mean > 5.5) {
		return j, fmt.Errorf("%s: the batches have %.1f records, not five", w.name, mean)
	}
	j.expected = reference.Expect(w.query.reference, events)
	return j, nil
}

// expect returns the results of a query on a stream that is not in a topic yet.
func expect(q query, stream input.Stream) *reference.Expected {
	events := reference.NewLog(stream.Count)
	for event := range stream.Events {
		events.Add(event)
	}
	return reference.Expect(q.reference, events)
}
