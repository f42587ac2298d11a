//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/oracle"
)

// verify drains the jobs, and prints how their results and dead letters compare with the answer.
func (h *harness) verify(ctx context.Context) error {
	logf("draining and checking")
	if err := h.forEachJob(ctx, (*job).drain); err != nil {
		return err
	}

	var failures []error
	out := newTable("path", "topic", "expected", "lost", "repeated", "wrong")
	report := func(group path, topic string, tally oracle.Tally) {
		out.row(group, topic, tally.Expected, tally.Lost, tally.Repeated, tally.Wrong)
		failures = append(failures, checkTally(group, topic, tally))
	}
	for _, j := range h.jobs {
		answer, err := j.compareWithAnswer(ctx)
		if err != nil {
			return err
		}
		sessions, letters := answer.Tallies()
		report(j.group, "sessions", sessions)
		report(j.group, "dead letters", letters)
	}
	return errors.Join(out.Flush(), errors.Join(failures...))
}

func checkTally(group path, topic string, tally oracle.Tally) error {
	if !tally.Exact() {
		examples := strings.Join(tally.Examples, "\n  ")
		return fmt.Errorf("the %s %s are not the answer, such as:\n  %s", group, topic, examples)
	}
	if tally.Expected == 0 {
		return fmt.Errorf("the %s input gives no %s to check", group, topic)
	}
	return nil
}

// drain stops the load and the replicas, and then has one replica finish the input and close all sessions.
func (j *job) drain(ctx context.Context) error {
	j.stopLoad()
	if err := stopAll(ctx, j.running()); err != nil {
		return err
	}
	return j.replicas[0].Drain(ctx)
}

// compareWithAnswer computes the answer for the job's input, and gives it all results and dead letters.
func (j *job) compareWithAnswer(ctx context.Context) (*oracle.Answer, error) {
	input := oracle.NewInput()
	err := j.kafka.Scan(ctx, j.topic("input"), func(r *kgo.Record) error {
		return input.Add(oracle.Position{Partition: r.Partition, Offset: r.Offset}, r.Key, r.Value)
	})
	if err != nil {
		return nil, err
	}

	answer := input.Answer()
	err = j.kafka.Scan(ctx, j.topic("output"), func(r *kgo.Record) error {
		answer.Result(r.Key, r.Value)
		return nil
	})
	if err != nil {
		return nil, err
	}
	err = j.kafka.Scan(ctx, j.topic("dead-letters"), func(r *kgo.Record) error {
		answer.DeadLetter(readLetter(r))
		return nil
	})
	return answer, err
}

// readLetter returns a dead letter, and the origin that its headers give.
func readLetter(r *kgo.Record) (oracle.Position, oracle.Letter) {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	number := func(name string) int64 {
		n, err := strconv.ParseInt(headers[name], 10, 64)
		if err != nil {
			return -1 // No answer has this position.
		}
		return n
	}

	origin := oracle.Position{Partition: int32(number("sessionizer.partition")), Offset: number("sessionizer.offset")}
	return origin, oracle.Letter{Key: string(r.Key), Value: string(r.Value), Reason: headers["sessionizer.reason"]}
}
