package live

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Options is what a Keeper needs.
type Options struct {
	Group
	Tasks           *task.Config
	MaxBarrierBytes int

	ChainOf    func(*task.Task) *statestore.Chain
	Background *sync.WaitGroup // takes the Keeper's goroutines
	Warnings   *logging.Throttle
	OnRepair   func() // follows each term that ends through a fault
}

// Keeper keeps the live keys of one replica's tasks. With no prefix, it only removes those of earlier prefixes. Only
// the replica's main loop may call it.
type Keeper struct {
	options  Options
	writer   *writer              // nil with no prefix
	renderer *engine.LiveRenderer // likewise

	known  []*task.Task // the replica's tasks at the last Poll
	feeds  []*feed      // of those that run the last stage
	feedOf map[*task.Task]*feed

	// The chores run beside the main loop, in one goroutine at a time.
	cancelChores context.CancelFunc
	isBusy       atomic.Bool
	idle         chan struct{}
	nextAudit    time.Time
	retireDue    bool        // a task has come since the earlier prefixes were last looked for
	retireFailed atomic.Bool // in the last attempt
}

// NewKeeper returns a Keeper that has no tasks. Call Close.
func NewKeeper(options Options) *Keeper {
	k := &Keeper{options: options, cancelChores: func() {}, idle: make(chan struct{}, 1)}
	if options.Prefix == "" {
		return k
	}

	layout := &options.Tasks.Layout
	tasks := len(layout.Tier(len(layout.Shuffles)))
	k.renderer = engine.NewLiveRenderer(options.Tasks.Job)
	k.writer = &writer{
		backend:      options.Backend,
		books:        newBooks(options.Backend, options.Name, options.Prefix),
		warnings:     options.Warnings,
		registry:     registryKey(options.Name),
		member:       registration{owner: options.Owner, prefix: options.Prefix}.member(),
		tasks:        tasks,
		keysMaySplit: tasks > 1 && !layout.Shuffled(),
		turn:         semaphore.NewWeighted(1),
	}
	return k
}

// Close cancels the chores. The caller then waits for the Background.
func (k *Keeper) Close() { k.cancelChores() }

// Idle delivers a value when the chores have ended, after which Poll may have more to do.
func (k *Keeper) Idle() <-chan struct{} { return k.idle }

// Poll takes all the replica's tasks, begins the terms and chores that are due, and reports whether a barrier should
// start at once. No barrier may be in flight.
func (k *Keeper) Poll(tasks []*task.Task) (wantsCommit bool) {
	k.Follow(tasks)
	for _, f := range k.feeds {
		k.review(f)
		if f.isWriting() && f.isBehind {
			f.task.MarkChanged()
			wantsCommit = true
		}
	}
	if !k.isBusy.Load() {
		k.beginChores()
	}
	return wantsCommit
}

// IsSettled reports whether Redis has all that the tasks have frozen, and nothing else. No Batch may be unwritten.
func (k *Keeper) IsSettled(tasks []*task.Task) bool {
	isUnsettled := func(f *feed) bool {
		return !f.isWriting() || f.isBehind || !f.term.purged.Load() || f.keys.MayLackRemovals()
	}
	return slices.Equal(k.known, tasks) && !k.retireDue && !k.isBusy.Load() && !slices.ContainsFunc(k.feeds, isUnsettled)
}

// Follow takes all the replica's tasks, and lets go of those that have gone, so that their memory can be freed. Poll
// does that too.
func (k *Keeper) Follow(tasks []*task.Task) {
	if slices.Equal(k.known, tasks) {
		return
	}
	k.known = slices.Clone(tasks)
	// A replica with another prefix may have had one of the tasks until now.
	k.retireDue = len(tasks) > 0
	if k.writer == nil {
		return
	}

	before := k.feedOf
	k.feeds = nil
	k.feedOf = map[*task.Task]*feed{}
	for _, t := range tasks {
		if t.Sends() {
			continue
		}
		f := before[t]
		delete(before, t)
		if f == nil {
			f = &feed{task: t, number: slices.Index(k.options.Tasks.Layout.Tier(t.Tier()), t.Partition())}
		}
		k.feeds = append(k.feeds, f)
		k.feedOf[t] = f
	}
	for _, f := range before {
		if f.term != nil {
			f.term.end(ending{cause: givenUp})
		}
	}
}

// review acts on the end of a feed's term, and begins the next if that is due.
func (k *Keeper) review(f *feed) {
	if f.term != nil && f.keys.MayLackRemovals() {
		f.term.end(ending{cause: givenUp})
	}
	if f.term != nil && f.term.isOver() {
		k.reportEnd(f)
		f.leaveTerm(time.Now())
	}
	if f.term == nil && !k.writer.isFailing.Load() && !time.Now().Before(f.notBefore) {
		chain := k.options.ChainOf(f.task)
		f.beginTerm(time.Now(), chain.Pointer().Last, k.options.Backend.Shards())
		chain.Rebase()
	}
}

func (k *Keeper) reportEnd(f *feed) {
	partition := f.task.Partition().String()
	switch f.term.ending.Load().cause {
	case givenUp:
		return
	case writeFailed: // the writer has said why
	case keysLost:
		k.options.Warnings.Warn("Redis has lost live keys; writing them again from memory", "partition", partition)
	case superseded:
		k.options.Warnings.Warn("another replica, or one whose clock is ahead, has written a task's live keys; "+
			"writing them again if the task is still here", "partition", partition)
	}
	k.options.OnRepair()
}

// chores is the work of one goroutine.
type chores struct {
	retires, audits bool
	purged, audited []*term
}

// beginChores starts a goroutine if there is work for one.
func (k *Keeper) beginChores() {
	c := chores{retires: k.retireDue, purged: k.termsToPurge()}
	if now := time.Now(); !now.Before(k.nextAudit) {
		k.nextAudit = now.Add(auditInterval)
		c.retires = c.retires || k.retireFailed.Load()
		c.audits = len(k.feeds) > 0
	}
	if !c.retires && !c.audits && len(c.purged) == 0 {
		return
	}
	for _, f := range k.feeds {
		if f.isWriting() && f.term.committed.Load() {
			c.audited = append(c.audited, f.term)
		}
	}

	ctx, cancel := context.WithCancel(context.Background())
	k.cancelChores = cancel
	k.retireDue = false
	k.isBusy.Store(true)
	k.options.Background.Go(func() {
		defer cancel()
		k.runChores(ctx, c)
		k.isBusy.Store(false)
		select {
		case k.idle <- struct{}{}:
		default:
		}
	})
}

// termsToPurge waits for every rewrite in progress, so that one scan of the indexes serves all terms.
func (k *Keeper) termsToPurge() (terms []*term) {
	for _, f := range k.feeds {
		switch {
		case !f.isWriting() || f.term.purged.Load():
		case !f.term.rewritten.Load():
			return nil
		default:
			terms = append(terms, f.term)
		}
	}
	return terms
}

// runChores runs beside the main loop.
func (k *Keeper) runChores(ctx context.Context, c chores) {
	warn := func(message string, err error) {
		if err != nil && ctx.Err() == nil {
			k.options.Warnings.Warn(message, "error", err)
		}
	}
	if c.retires {
		err := retire(ctx, k.options.Group)
		k.retireFailed.Store(err != nil)
		warn("cannot remove the live keys of any earlier SESSIONIZER_LIVE_PREFIX; trying again", err)
	}
	if len(c.purged) > 0 {
		k.writer.purge(ctx, c.purged)
	}
	if c.audits {
		warn("cannot check that Redis still has the live keys; trying again", k.writer.audit(ctx, c.audited))
	}
}
