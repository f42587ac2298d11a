//go:build linux

package main

import (
	"cmp"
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
	compactedInput,
	"kill-after-checkpoint",
	"kill-after-offsets",
	"kill-commit-answered",
	"churn",
	"rescale-kill",
	windowChange.name,
	"broker-kill",
	"producer-quota",
	"commit-reply-lost",
	"upstream-abort",
	"redis-oom",
	"redis-flush",
	"quiet-partition",
	"outage-kill",
	untunedQuiet.name,
	untunedOutage.name,
}

// suite is the mode that injects faults.
type suite struct {
	// The flags.
	faults     int
	only       string
	short      bool
	sideBySide int

	names    []string // of the chosen kinds
	shifts   []shift
	scores   map[string]*score // by the kind's name
	total    score
	outcomes []outcome // of the shifts so far
}

// score is what came of one kind of fault.
type score struct {
	hit        int
	overlapped int // the hits that overlapped another fault
	missed     int
	slowest    time.Duration // the longest time from healing to progress
}

func newSuite(flags *flag.FlagSet) *suite {
	s := &suite{scores: map[string]*score{}}
	flags.IntVar(&s.faults, "faults", 0, "how many must hit; by default one of each kind in each shift")
	flags.IntVar(&s.sideBySide, "side-by-side", 0, "the jobs in a shift; by default 4, or 7 with -short")
	flags.StringVar(&s.only, "only", "", "the kinds to inject, with commas: "+strings.Join(kindNames(), ", "))
	flags.BoolVar(&s.short, "short", false, "a few kinds of each family, on one broker")
	return s
}

func (s *suite) prepare(o *options) (err error) {
	s.names = kindNames()
	if s.short {
		s.names = shortRun
		o.brokers = 1
		s.sideBySide = cmp.Or(s.sideBySide, 7)
	}
	s.sideBySide = cmp.Or(s.sideBySide, 4)
	if s.only != "" {
		s.names = slices.Compact(slices.Sorted(strings.SplitSeq(s.only, ",")))
	}
	for _, name := range s.names {
		s.scores[name] = &score{}
	}
	if s.sideBySide < 1 {
		return errors.New("-side-by-side must be at least 1")
	}

	s.shifts, err = planShifts(o, s.names, s.sideBySide, s.faults)
	s.faults = 0
	for _, sh := range s.shifts {
		s.faults += sh.faults
	}
	return err
}

func (s *suite) run(ctx context.Context, h *harness) error {
	err := s.runShifts(ctx, h)
	return errors.Join(err, s.print(), printOutcomes(s.outcomes))
}

// runShifts stops after the first shift that fails, and leaves that shift's topics as they are.
func (s *suite) runShifts(ctx context.Context, h *harness) error {
	for i, sh := range s.shifts {
		if i > 0 {
			if err := h.clear(ctx); err != nil {
				return err
			}
		}
		if err := s.runShift(ctx, h, sh); err != nil {
			return err
		}
	}
	return nil
}

func (s *suite) runShift(ctx context.Context, h *harness, sh shift) error {
	ctx, end := context.WithCancel(ctx)
	defer end()
	logf("a shift of %s", strings.Join(namesOf(sh.workloads), ", "))
	if err := h.addCheckedJobs(ctx, sh.workloads, true); err != nil {
		return err
	}
	if err := s.injectAll(ctx, h, sh); err != nil {
		return err
	}

	outcomes, err := h.judge(ctx)
	if err != nil {
		return err
	}
	s.outcomes = append(s.outcomes, outcomes...)
	return checkAll(outcomes, s.only == "")
}

// injectAll starts a shift's jobs, and injects faults until enough have hit.
func (s *suite) injectAll(ctx context.Context, h *harness, sh shift) error {
	goal := s.total.hit + sh.faults
	if sh.has(untunedOutage.name) {
		goal--
	}
	injectIfChosen := func(k kind) error {
		if !sh.has(k.name) {
			return nil
		}
		return s.injectTogether(ctx, h, sh.schedule.random, []kind{k})
	}

	if sh.has(compactedInput) {
		if err := h.forEachJob(ctx, (*job).writeCompacted); err != nil {
			return err
		}
		s.record(&fault{harness: h, name: compactedInput}, 0)
	}
	if err := h.launch(ctx); err != nil {
		return err
	}
	if err := injectIfChosen(untunedQuiet); err != nil {
		return err
	}
	for s.total.hit < goal {
		if err := s.injectTogether(ctx, h, sh.schedule.random, sh.schedule.next()); err != nil {
			return err
		}
		if s.total.missed > 2+s.faults/10 {
			return errors.New("too many faults have missed")
		}
	}
	return injectIfChosen(untunedOutage)
}

// fault is one injection of a kind of fault.
type fault struct {
	*harness
	name   string
	inject func(*fault, context.Context) error
	// random is only for the fault's own goroutine, and not for the goroutines that forEachJob starts.
	random     *rand.Rand
	overlapped bool // whether another fault is injected at the same time
	missed     bool // whether the fault healed without being seen to hit
}

// injectTogether injects some faults at once, and then waits until every task makes progress.
func (s *suite) injectTogether(ctx context.Context, h *harness, random *rand.Rand, kinds []kind) error {
	var faults []*fault
	var names []string
	for _, k := range kinds {
		faults = append(faults, &fault{
			harness:    h,
			name:       k.name,
			inject:     k.inject,
			random:     rand.New(rand.NewPCG(random.Uint64(), 0)),
			overlapped: len(kinds) > 1,
		})
		names = append(names, k.name)
	}
	title := strings.Join(names, " with ")
	logf("fault %d of %d: %s", s.total.hit+1, s.faults, title)

	err := inParallel(ctx, faults, func(ctx context.Context, f *fault) error { return f.run(ctx) })
	if err != nil {
		return fmt.Errorf("%s: %w", title, err)
	}
	healed := time.Now()
	if err := h.forEachJob(ctx, (*job).awaitProgress); err != nil {
		return fmt.Errorf("%s: %w", title, err)
	}

	for _, f := range faults {
		s.record(f, time.Since(healed))
	}
	return nil
}

// run injects the fault after a pause of up to two commit intervals, and returns once it has healed.
func (f *fault) run(ctx context.Context) error {
	if err := rig.Sleep(ctx, f.between(0, time.Second)); err != nil {
		return err
	}
	err := f.inject(f, ctx)
	if errors.Is(err, errMissed) {
		f.missed = true
		return nil
	}
	return err
}

// between returns a random duration from least up to but not including most.
func (f *fault) between(least, most time.Duration) time.Duration {
	return least + time.Duration(f.random.Int64N(int64(most-least)))
}

// outcomeOf returns the error with which a fault healed, or else errMissed if the fault was not seen to hit.
func outcomeOf(seen bool, err error) error {
	if err == nil && !seen {
		return errMissed
	}
	return err
}

// record adds a fault to the scores. recovery is the time from its healing to progress.
func (s *suite) record(f *fault, recovery time.Duration) {
	if f.missed {
		logf("%s was not seen to hit", f.name)
	}
	s.scores[f.name].add(f, recovery)
	s.total.add(f, recovery)
	for _, j := range f.jobs {
		if !f.missed && actsOn(f.name, j.workload) {
			j.faults++
		}
	}
}

func (s *score) add(f *fault, recovery time.Duration) {
	s.slowest = max(s.slowest, recovery)
	if f.missed {
		s.missed++
		return
	}
	s.hit++
	if f.overlapped {
		s.overlapped++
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
