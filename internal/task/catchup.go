package task

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/engine/exchange"
)

// The last results of a backlog should not wait for the commit interval, and least of all once in each tier. So the
// end of a backlog is followed through the tiers: each tier commits as soon as its tasks have caught up, and the next
// tier's turn comes with the observation that shows that commit. That is one more commit for each tier and backlog.

// backlogRecords is how many unread offsets of an input partition make a backlog. Live traffic stays below it.
const backlogRecords = 1 << 15

// catchUp is how far the end of a backlog has got.
type catchUp struct {
	isActive bool
	tier     int
	// isCommitting means that the tier's tasks have caught up, and no observation has shown their commit yet.
	isCommitting bool
}

// hasBacklogToRead reports whether a task is further behind than live traffic leaves it.
func (t *Task) hasBacklogToRead() bool {
	behind := int64(backlogRecords)
	if t.role == Receiver {
		behind = t.config.Layout.MaxUnread() / 8
	}
	return t.end != unknownEnd && min(t.end, t.queue.limit)-t.Position() >= behind
}

// observeBacklog follows each observation, once the tasks have its ends. commits may be nil.
func (s *Set) observeBacklog(commits Commits) {
	c := &s.catchUp
	isUnseen := func(t *Task) bool { return t.tier == c.tier && commits[t.partition].Offset < t.caughtUpAt }
	if c.isCommitting && commits != nil && !slices.ContainsFunc(s.tasks, isUnseen) {
		*c = catchUp{isActive: true, tier: c.tier + 1}
	}
	for _, t := range s.tasks {
		if t.hasBacklogToRead() && (!c.isActive || t.tier <= c.tier) {
			*c = catchUp{isActive: true, tier: t.tier}
		}
	}
}

// followBacklog asks for the commit of a tier that has caught up, and reports whether such a commit has yet to begin.
func (s *Set) followBacklog() (wantsCommit bool) {
	c := &s.catchUp
	if c.isActive && !c.isCommitting && s.hasCaughtUp(c.tier) {
		for _, t := range s.tasks {
			if t.tier == c.tier {
				t.caughtUpAt = t.Position()
				t.endsBacklog = t.changed
			}
		}
		c.isActive = c.tier < len(s.config.Layout.Shuffles)
		c.isCommitting = c.isActive
	}
	return slices.ContainsFunc(s.tasks, func(t *Task) bool { return t.endsBacklog })
}

// hasCaughtUp reports whether a tier's tasks have dealt with all the records and the time that they are known to have.
func (s *Set) hasCaughtUp(tier int) bool {
	told := exchange.NoTime
	if tier > 0 {
		told = exchange.Lowest(s.group.tiers[tier-1].told)
	}
	return !slices.ContainsFunc(s.tasks, func(t *Task) bool {
		return t.tier == tier && (t.HasUnread() || t.HasWork() || t.Time().Watermark < told.Watermark)
	})
}
