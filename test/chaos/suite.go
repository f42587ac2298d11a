//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/test/chaos/rig"
)

// shortRun is a few quick faults of each family.
var shortRun = []string{
	compactedInput, "kill-after-checkpoint", "kill-after-offsets", "kill-commit-answered", "churn",
	"broker-kill", "commit-reply-lost", "upstream-abort", "redis-oom", "redis-flush",
}

// suite is the mode that deals faults.
type suite struct {
	faults int
	only   string
	short  bool

	names    []string
	schedule *schedule
	scores   map[string]*score
	total    score
}

// score is what came of one kind of fault.
type score struct {
	hit, overlapped, missed int
	slowest                 time.Duration // from healing to progress
}

func newSuite(flags *flag.FlagSet) *suite {
	s := &suite{scores: map[string]*score{}}
	flags.IntVar(&s.faults, "faults", 0, "how many must hit; by default one of each kind")
	flags.StringVar(&s.only, "only", "", "the kinds to deal, with commas: "+strings.Join(kindNames(), ", "))
	flags.BoolVar(&s.short, "short", false, "ten quick kinds, on one broker")
	return s
}

func (s *suite) prepare(o *options) (err error) {
	s.names = kindNames()
	if s.short {
		s.names = shortRun
		o.brokers = 1
	}
	if s.only != "" {
		s.names = slices.Compact(slices.Sorted(strings.SplitSeq(s.only, ",")))
	}
	for _, name := range s.names {
		s.scores[name] = &score{}
	}
	if s.faults == 0 {
		s.faults = len(s.names)
	}
	s.schedule, err = newSchedule(o, s.names)
	if err == nil && (s.faults < 0 || len(s.schedule.kinds) == 0 && s.faults > 1) {
		return fmt.Errorf("those kinds cannot give %d faults", s.faults)
	}
	return err
}

func (s *suite) run(ctx context.Context, t *trial) error {
	if err := t.addCheckedJobs(ctx, true); err != nil {
		return err
	}
	if slices.Contains(s.names, compactedInput) {
		if err := t.each(ctx, (*job).writeCompacted); err != nil {
			return err
		}
		s.note(compactedInput, nil, false, 0)
	}
	err := t.launch(ctx)
	for err == nil && s.total.hit < s.faults {
		err = s.play(ctx, t, s.schedule.deal())
		if s.total.missed > 2+s.faults/10 {
			err = errors.Join(err, errors.New("too many faults have missed"))
		}
	}
	err = errors.Join(err, s.print())
	if err != nil {
		return err
	}
	return t.verify(ctx)
}

// blow is one fault in the making.
type blow struct {
	*trial
	name       string
	random     *rand.Rand // not for the goroutines of each
	overlapped bool

	strike  func(*blow, context.Context) error
	outcome error // nil or errMissed
}

// play strikes with the faults at once, each after a pause of up to two commit intervals. Then all must move on.
func (s *suite) play(ctx context.Context, t *trial, hand []kind) error {
	var (
		blows []*blow
		names []string
	)
	for _, k := range hand {
		random := rand.New(rand.NewPCG(s.schedule.random.Uint64(), 0))
		blows = append(blows, &blow{trial: t, name: k.name, random: random, overlapped: len(hand) > 1, strike: k.strike})
		names = append(names, k.name)
	}
	say("fault %d of %d: %s", s.total.hit+1, s.faults, strings.Join(names, " with "))
	err := together(ctx, blows, func(ctx context.Context, b *blow) error {
		if err := rig.Sleep(ctx, b.between(0, time.Second)); err != nil {
			return err
		}
		b.outcome = b.strike(b, ctx)
		if errors.Is(b.outcome, errMissed) {
			return nil
		}
		return b.outcome
	})
	healed := time.Now()
	if err == nil {
		err = t.each(ctx, (*job).awaitProgress)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", strings.Join(names, " with "), err)
	}
	for _, b := range blows {
		s.note(b.name, b.outcome, b.overlapped, time.Since(healed))
	}
	return nil
}

func (b *blow) between(least, most time.Duration) time.Duration {
	return least + time.Duration(b.random.Int64N(int64(most-least)))
}

// landed is the outcome of a fault that has healed with err.
func landed(seen bool, err error) error {
	if err == nil && !seen {
		return errMissed
	}
	return err
}

func (s *suite) note(name string, outcome error, overlapped bool, recovery time.Duration) {
	if outcome != nil {
		say("%s was not seen to hit", name)
	}
	for _, c := range []*score{s.scores[name], &s.total} {
		c.slowest = max(c.slowest, recovery)
		if outcome != nil {
			c.missed++
		} else if c.hit++; overlapped {
			c.overlapped++
		}
	}
}

func (s *suite) print() error {
	out := newTable("fault", "hit", "of those overlapped", "missed", "slowest to move on")
	row := func(name string, c *score) {
		out.row(name, c.hit, c.overlapped, c.missed, fmt.Sprintf("%.1f s", c.slowest.Seconds()))
	}
	for _, name := range s.names {
		row(name, s.scores[name])
	}
	row("all", &s.total)
	return out.Flush()
}
