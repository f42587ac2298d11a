//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/test/chaos/oracle"
)

// outcome is what came of one job.
type outcome struct {
	workload
	faults int // those that acted on the job, and hit
	oracle.Verdict
}

// judge drains the jobs, and compares their results and dead letters with the answer.
func (h *harness) judge(ctx context.Context) ([]outcome, error) {
	logf("draining and checking")
	if err := h.forEachJob(ctx, (*job).drain); err != nil {
		return nil, err
	}
	return h.compareAll(ctx)
}

// compareAll compares the results and dead letters of jobs that have been drained with the answer.
func (h *harness) compareAll(ctx context.Context) ([]outcome, error) {
	var outcomes []outcome
	for _, j := range h.jobs {
		answer, err := j.compareWithAnswer(ctx)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", j.name, err)
		}
		o := outcome{workload: j.workload, faults: j.faults, Verdict: answer.Verdict()}
		maps.Copy(o.Sights, j.sights)
		outcomes = append(outcomes, o)
	}
	return outcomes, nil
}

// namedTally is the tally of one kind of record.
type namedTally struct {
	records string
	oracle.Tally
}

func (o outcome) tallies() []namedTally {
	tallies := []namedTally{{records: "results", Tally: o.Results}}
	if o.lateness > 0 {
		tallies = append(tallies, namedTally{records: "panes", Tally: o.Panes})
	}
	return append(tallies, namedTally{records: "dead letters", Tally: o.Letters})
}

// check fails unless the job has given the answer, and has met all that it is for. isFull says whether the run had
// every family of faults.
func (o outcome) check(isFull bool) error {
	var failures []error
	for _, t := range o.tallies() {
		if !t.Exact() {
			examples := strings.Join(t.Examples, "\n  ")
			failures = append(failures,
				fmt.Errorf("the %s of %s are not the answer, such as:\n  %s", t.records, o.name, examples))
		} else if t.Expected == 0 {
			failures = append(failures, fmt.Errorf("the input of %s gives no %s to check", o.name, t.records))
		}
	}

	purposes := o.meets
	if isFull {
		purposes = slices.Concat(purposes, o.meetsInFull)
	}
	for _, sight := range purposes {
		if o.Sights[sight] == 0 {
			failures = append(failures, fmt.Errorf("%s has met no %s", o.name, sight))
		}
	}
	return errors.Join(failures...)
}

func checkAll(outcomes []outcome, isFull bool) (err error) {
	for _, o := range outcomes {
		err = errors.Join(err, o.check(isFull))
	}
	return err
}

// printOutcomes prints each job's tallies, and then what it has met.
func printOutcomes(outcomes []outcome) error {
	if len(outcomes) == 0 {
		return nil
	}
	tallies := newTable("job", "faults", "records", "expected", "lost", "repeated", "wrong")
	sights := newTable("job", "has met", "times")
	for _, o := range outcomes {
		for _, t := range o.tallies() {
			tallies.row(o.name, o.faults, t.records, t.Expected, t.Lost, t.Repeated, t.Wrong)
		}
		for _, sight := range slices.Sorted(maps.Keys(o.Sights)) {
			sights.row(o.name, sight, o.Sights[sight])
		}
	}
	hasSights := func(o outcome) bool { return len(o.Sights) > 0 }
	if !slices.ContainsFunc(outcomes, hasSights) {
		return tallies.Flush()
	}
	return errors.Join(tallies.Flush(), sights.Flush())
}

// drain stops the load and the replicas, and then has one replica finish the input and close all sessions.
func (j *job) drain(ctx context.Context) error {
	j.stopLoad()
	if j.live {
		if err := j.awaitLiveKeys(ctx); err != nil {
			return err
		}
	}
	if err := stopAll(ctx, j.running()); err != nil {
		return err
	}
	return j.replicas[0].Drain(ctx)
}

// compareWithAnswer computes the answer for the job's input, and gives it all results and dead letters.
func (j *job) compareWithAnswer(ctx context.Context) (*oracle.Answer, error) {
	input := oracle.NewInput(j.spec())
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
