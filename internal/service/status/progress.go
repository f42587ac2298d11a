package status

import "time"

// progress remembers when a partition last moved. Each time is when the change was
// first seen, so no time is earlier than the start of this process.
type progress struct {
	firstSeen time.Time
	keptUp    time.Time // when the partition was last idle or had a current watermark; zero if it never was

	end      Count
	endMoved time.Time
	hasGrown bool // whether the end has been seen to move

	// Under steady traffic a partition is seldom at its end. So its lag is measured
	// in time: how long ago the end was where the offset is now.
	target    Count     // a past end, which the offset has yet to reach
	targetSet time.Time // when target was the end
	caughtUp  time.Time // the offset has passed every record that was there at this time

	// The partition has been at this offset and watermark since stuckSince, although it should have moved.
	offset     Count
	watermark  Instant
	stuckSince time.Time // zero before the first observation
}

func newProgress(now time.Time, p *Partition) *progress {
	return &progress{
		firstSeen: now,
		end:       p.End,
		endMoved:  now,
		target:    Unknown,
	}
}

// observe follows the partition's end, and how far its offset is behind that end.
func (pr *progress) observe(now time.Time, p *Partition) {
	if p.End == Unknown {
		return
	}
	if p.End != pr.end {
		pr.hasGrown = pr.end != Unknown
		pr.end = p.End
		pr.endMoved = now
	}

	switch {
	case p.Offset >= p.End:
		pr.caughtUp = now
	case p.Offset >= pr.target:
		pr.caughtUp = pr.targetSet
	default:
		return
	}
	pr.target = p.End
	pr.targetSet = now
}

// observeStuck notes whether the partition should be moving, and returns for how long it has failed to move.
func (pr *progress) observeStuck(now time.Time, p *Partition, shouldMove bool) time.Duration {
	hasMoved := p.Offset != pr.offset || p.Watermark != pr.watermark
	if hasMoved || !shouldMove || pr.stuckSince.IsZero() {
		pr.offset = p.Offset
		pr.watermark = p.Watermark
		pr.stuckSince = now
	}
	return now.Sub(pr.stuckSince)
}
