package record

import "sort"

// Run is consecutive offsets of one partition, in the form in which they were fetched, which may be compressed.
// It lets a task queue what a client has given it without copying or knowing the client's types.
//
// Some offsets hold nothing to read: a transaction's marker, an aborted record, or one that compaction has removed.
// One goroutine uses a Run at a time.
type Run interface {
	// Len returns about how many records are left. It is 0 exactly if no offset is left.
	Len() int
	// Bytes returns the size of what is left, as it was fetched.
	Bytes() int
	// Footprint returns about how much memory the run keeps in use, which may be far more than Bytes.
	Footprint() int
	// Truncate drops the offsets from end on, and reports whether there were any.
	Truncate(end int64) bool
	// Peek returns some of the first records, up to a limit, and the offset after the last one that it looked at.
	// It returns no record if the first offsets hold none. The run must not be empty. Follow each Peek with
	// DropBefore, until which the records are valid. An error means that the first record cannot be unpacked.
	Peek(limit int) (records []Record, next int64, err error)
	// DropBefore drops the offsets below one, which is at most the last Peek's next. The memory of their records may
	// be reused at once. The other records of that Peek stay valid until the next.
	DropBefore(offset int64)
}

// Slice is a Run of records that are already in memory, in order of their offsets.
type Slice struct {
	Records []Record
	// End is the offset after the run if its last offsets hold no record, and otherwise 0.
	End int64
}

// Len implements Run. The offsets after the last record count as one record.
func (s *Slice) Len() int {
	if s.End > 0 {
		return len(s.Records) + 1
	}
	return len(s.Records)
}

// Bytes implements Run.
func (s *Slice) Bytes() (bytes int) {
	for i := range s.Records {
		bytes += len(s.Records[i].Key) + len(s.Records[i].Value)
	}
	return bytes
}

// Footprint implements Run.
func (s *Slice) Footprint() int { return s.Bytes() }

// Truncate implements Run.
func (s *Slice) Truncate(end int64) bool {
	before := s.Len()
	s.Records = s.Records[:CountBefore(s.Records, end)]
	if s.End > end {
		s.End = 0
	}
	return s.Len() < before
}

// Peek implements Run.
func (s *Slice) Peek(limit int) (records []Record, next int64, err error) {
	if len(s.Records) < limit && s.End > 0 {
		return s.Records, s.End, nil
	}
	records = s.Records[:min(limit, len(s.Records))]
	return records, records[len(records)-1].Offset + 1, nil
}

// DropBefore implements Run.
func (s *Slice) DropBefore(offset int64) {
	s.Records = s.Records[CountBefore(s.Records, offset):]
	if s.End <= offset {
		s.End = 0
	}
}

// CountBefore returns how many of some records, which are in order, lie before an offset.
func CountBefore(records []Record, offset int64) int {
	return sort.Search(len(records), func(i int) bool { return records[i].Offset >= offset })
}
