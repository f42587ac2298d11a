package batch

import "github.com/sessionizer/sessionizer/internal/data/record"

// Run is a record.Run of batches as the broker stores them. Unpacker.NewRun makes it.
type Run struct {
	unpacker  *Unpacker
	partition record.Partition
	next, end int64 // the offsets that are left; end is exclusive

	batches   []byte // whole and checked, from the first that is not wholly dropped
	count     int    // of the records in those batches
	footprint int

	// portion has the first records, unpacked. Between DropBefore and the next Peek, the Unpacker may empty it.
	portion *portion
}

// Len implements record.Run.
func (r *Run) Len() int {
	if r.next >= r.end {
		return 0
	}
	return int(min(int64(max(r.count, 1)), r.end-r.next))
}

// Bytes implements record.Run.
func (r *Run) Bytes() int { return len(r.batches) }

// Footprint implements record.Run. It leaves out the portion, since the Unpacker bounds those.
func (r *Run) Footprint() int { return r.footprint }

// Truncate implements record.Run.
func (r *Run) Truncate(end int64) bool {
	isCut := r.end > max(end, r.next)
	r.end = min(r.end, end)
	return isCut
}

// Peek implements record.Run. Its error is retry.Fatal. It waits if both this Run and another have come to a batch that
// is too large to be inflated beside others.
func (r *Run) Peek(limit int) (records []record.Record, next int64, err error) {
	if r.portion == nil || !r.unpacker.resume(r.portion) {
		r.portion = newPortion(r.batches, r.next, r.unpacker.ordinary)
		r.portion.partition = r.partition
	}
	p := r.portion
	if len(p.unread()) == 0 {
		if err := r.unpacker.fill(p, limit, r.end); err != nil {
			r.release()
			return nil, r.next, err
		}
	}

	records = p.unread()
	if p.next > r.end {
		records = records[:record.CountBefore(records, r.end)]
	}
	if len(records) > limit {
		return records[:limit], records[limit-1].Offset + 1, nil
	}
	return records, min(p.next, r.end), nil
}

// DropBefore implements record.Run.
func (r *Run) DropBefore(offset int64) {
	r.next = max(r.next, offset)
	for b := first(r.batches); b != nil && b.end() <= r.next; b = first(r.batches) {
		r.count -= max(b.count(), 0)
		r.batches = r.batches[len(b):]
	}

	p := r.portion
	if p == nil || !r.unpacker.resume(p) {
		r.portion = nil
		return
	}
	p.dropped += record.CountBefore(p.unread(), r.next)
	if r.Len() == 0 || len(p.unread()) == 0 && p.current.left == 0 {
		r.release()
		return
	}
	r.unpacker.park(p)
}

func (r *Run) release() {
	r.unpacker.release(r.portion)
	r.portion = nil
}
