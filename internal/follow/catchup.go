package follow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
)

// reviewInterval is the time between looks at a catch-up that lasts.
const reviewInterval = 2 * time.Second

// catchUp returns nil once the tables have every row that was committed before the call. After the load it leaves out
// the rows behind a transaction that stays open.
func (f *Follower) catchUp(ctx context.Context) error {
	f.behindSince.Store(new(time.Now()))
	defer f.behindSince.Store(nil)
	for _, t := range f.topics {
		t.setObstacle("its brokers have yet to say where it ends")
	}
	if err := f.persist(ctx, func() error { return f.findEnds(ctx) }); err != nil {
		return err
	}
	if err := f.persist(ctx, func() error { return f.stopAtKnownTransactions(ctx) }); err != nil {
		return err
	}

	var impatient <-chan time.Time
	if f.isLoaded {
		impatient = time.After(transactionWait)
	}
	review := time.NewTicker(reviewInterval)
	defer review.Stop()
	for f.noteProgress() {
		var err error
		select {
		case <-ctx.Done():
			err = ctx.Err()
		case <-f.fetcher.Arrived():
			err = f.takeFetched(ctx)
		case <-impatient:
			err = f.persist(ctx, func() error { return f.stopAtOpenTransactions(ctx) })
		case <-review.C:
			err = f.review(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// persist repeats a question to the brokers until it succeeds, fails fatally or ctx ends.
func (f *Follower) persist(ctx context.Context, ask func() error) error {
	warn := func(err error) { f.Warnings.Warn("cannot reach a table's topic, so events wait", "error", err) }
	err := retry.Do(ctx, ask, warn)
	return cmp.Or(ctx.Err(), err)
}

// findEnds asks where every partition ends. It first looks for added partitions and new leaders, since a row may be
// in the first, and a former leader gives an old end.
func (f *Follower) findEnds(ctx context.Context) error {
	for _, t := range f.topics {
		if err := f.describe(ctx, t); err != nil {
			t.setObstacle(err.Error())
			return err
		}
	}

	// The error does not say whose leader is silent, and does not matter if that partition has only just been added.
	ends, listErr := f.Admin.EndOffsets(ctx, f.topicNames()...)
	var failures []error
	for _, t := range f.topics {
		var failure error
		for number := range t.ends {
			end, err := ends.Of(record.Partition{Topic: t.name, Number: int32(number)})
			t.ends[number] = end
			failure = cmp.Or(failure, err)
		}
		if failure == nil {
			t.obstacle.Store(nil)
			continue
		}
		t.setObstacle(failure.Error())
		failures = append(failures, failure, listErr)
	}
	return errors.Join(failures...)
}

// describe checks that a topic is still the same, and starts to fetch the partitions that it has gained.
func (f *Follower) describe(ctx context.Context, t *topic) error {
	described, err := f.Admin.Describe(ctx, t.name)
	if err != nil {
		return err
	}
	if err := t.checkID(described.ID); err != nil {
		return err
	}
	for number := int32(len(t.positions)); number < described.Partitions; number++ {
		t.positions = append(t.positions, 0)
		t.ends = append(t.ends, 0)
		f.fetcher.Start(record.Partition{Topic: t.name, Number: number}, 0, math.MaxInt64)
	}
	return nil
}

// noteProgress says for each topic what is left to read, and reports whether anything is.
func (f *Follower) noteProgress() (isBehind bool) {
	for _, t := range f.topics {
		left := t.offsetsLeft()
		if left == 0 {
			t.obstacle.Store(nil)
			continue
		}
		isBehind = true
		cause := "a broker is out of reach"
		if !f.isLoaded {
			cause = "a producer has left a transaction open there, or " + cause
		}
		t.setObstacle(fmt.Sprintf("it has %s offsets left to read. If that number does not fall, %s",
			humanize.Comma(left), cause))
	}
	return isBehind
}

// review says what a catch-up waits for, and fails if that is a topic which has been created again.
func (f *Follower) review(ctx context.Context) error {
	for _, t := range f.topics {
		left := t.offsetsLeft()
		if left == 0 {
			continue
		}
		if err := f.describe(ctx, t); retry.IsFatal(err) {
			return err
		}

		logger := f.Warnings.Admit("awaiting table " + t.name)
		switch {
		case logger == nil:
		case f.isLoaded:
			logger.Warn("events wait for a table; its topic has a burst of rows or a broker out of reach",
				"topic", t.name, "offsets_left", left)
		default:
			f.Logger.Info("loading a table before the first event", "topic", t.name, "offsets_left", left)
		}
	}
	return nil
}
