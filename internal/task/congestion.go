package task

import (
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
)

// Sources pause for a receiver that has too much left to read, so that it catches up. A receiver that is absent, such
// as one that waits for memory, would never catch up, and the keys of all other receivers would wait with it. So the
// sources go on, and its rows gather in the shuffle, which keeps them. Only the brokers' disks set a bound to that.

const (
	// absentAfter is for how long a receiver must have committed none of its unread records to count as absent.
	// The partitions of a dead replica have moved by then.
	absentAfter = time.Minute
	// absentAllowance is how many times MaxUnread an absent receiver may have left to read.
	absentAllowance = 256
)

// congestion follows the receivers that have records left to read.
type congestion struct {
	knownAbsent []record.Partition
	standing    map[record.Partition]standstill
}

// standstill says since when a receiver's commit has been at an offset before the end.
type standstill struct {
	offset int64
	since  time.Time
}

// SetAbsent names the partitions that this replica has, and cannot run for now.
func (s *Set) SetAbsent(partitions []record.Partition) { s.congestion.knownAbsent = partitions }

// observe takes an observation that has commits, and reports whether the sources must pause.
func (c *congestion) observe(layout *Layout, o Observation) (congested bool) {
	before := c.standing
	c.standing = map[record.Partition]standstill{}
	for _, partition := range layout.Receivers() {
		offset := o.Commits[partition].Offset
		end, answered := o.Ends[partition]
		if answered && end <= offset {
			continue
		}
		stand, stood := before[partition]
		if !stood || stand.offset != offset {
			stand = standstill{offset: offset, since: o.Asked}
		}
		c.standing[partition] = stand

		allowed := layout.MaxUnread()
		if o.Asked.Sub(stand.since) >= absentAfter || slices.Contains(c.knownAbsent, partition) {
			allowed *= absentAllowance
		}
		if end-offset > allowed {
			congested = true
		}
	}
	return congested
}
