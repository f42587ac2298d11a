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
func (t *trial) verify(ctx context.Context) error {
	say("draining and checking")
	if err := t.each(ctx, (*job).drain); err != nil {
		return err
	}
	var failure error
	out := newTable("path", "topic", "expected", "lost", "repeated", "wrong")
	for _, j := range t.jobs {
		sessions, letters, err := j.judge(ctx)
		if err != nil {
			return err
		}
		for i, tally := range []oracle.Tally{sessions, letters} {
			topic := []string{"sessions", "dead letters"}[i]
			out.row(j.group, topic, tally.Expected, tally.Lost, tally.Repeated, tally.Wrong)
			if !tally.Exact() {
				failure = errors.Join(failure, fmt.Errorf("the %s %s are not the answer, such as:\n  %s", j.group, topic, strings.Join(tally.Examples, "\n  ")))
			} else if tally.Expected == 0 {
				failure = errors.Join(failure, fmt.Errorf("the %s input gives no %s to check", j.group, topic))
			}
		}
	}
	return errors.Join(out.Flush(), failure)
}

func (j *job) drain(ctx context.Context) error {
	j.stopLoad()
	if err := stopAll(ctx, j.running()); err != nil {
		return err
	}
	return j.replicas[0].Drain(ctx)
}

func (j *job) judge(ctx context.Context) (sessions, letters oracle.Tally, err error) {
	input := oracle.NewInput()
	err = j.kafka.Scan(ctx, j.topic("input"), func(r *kgo.Record) error {
		return input.Add(oracle.Position{Partition: r.Partition, Offset: r.Offset}, r.Key, r.Value)
	})
	if err != nil {
		return sessions, letters, err
	}
	answer := input.Answer()
	err = errors.Join(
		j.kafka.Scan(ctx, j.topic("output"), func(r *kgo.Record) error {
			answer.Result(r.Key, r.Value)
			return nil
		}),
		j.kafka.Scan(ctx, j.topic("dead-letters"), func(r *kgo.Record) error {
			answer.DeadLetter(readLetter(r))
			return nil
		}),
	)
	sessions, letters = answer.Verdict()
	return sessions, letters, err
}

func readLetter(r *kgo.Record) (oracle.Position, oracle.Letter) {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	number := func(name string) int64 {
		n, err := strconv.ParseInt(headers[name], 10, 64)
		if err != nil {
			return -1 // which is in no answer
		}
		return n
	}
	return oracle.Position{Partition: int32(number("sessionizer.partition")), Offset: number("sessionizer.offset")},
		oracle.Letter{Key: string(r.Key), Value: string(r.Value), Reason: headers["sessionizer.reason"]}
}
