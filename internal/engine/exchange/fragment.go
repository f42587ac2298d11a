package exchange

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/sessionizer/sessionizer/internal/data/wire"
)

// A record that is too large for its topic crosses the shuffle in fragments, so results do not depend on the
// topic's limit. The fragments of a record are written in order and in one transaction, but other replicas'
// records may come between them. A receiver therefore keeps what has arrived of a record, also in its checkpoints.

const (
	// MaxRecordBytes is the most in a record's value before it is cut into fragments. It fits the topics that
	// release 6763c9c created, so they never get a fragment, which that release cannot read.
	MaxRecordBytes = 64<<20 - 128

	// fragmentVersion stands in the place of a record's version.
	fragmentVersion = 0x80
	// maxFragmentHeadBytes covers the version, the checksum and the three numbers of a fragment.
	maxFragmentHeadBytes = recordHeadBytes + binary.MaxVarintLen64 + 2*binary.MaxVarintLen32
)

// Fit returns the records, with fragments in place of each record whose value is over maxBytes. maxBytes must
// leave room for more than the head of a fragment.
func Fit(records []Record, maxBytes int) []Record {
	if !slices.ContainsFunc(records, func(r Record) bool { return len(r.Value) > maxBytes }) {
		return records
	}

	var fitted []Record
	for _, whole := range records {
		if len(whole.Value) <= maxBytes {
			fitted = append(fitted, whole)
			continue
		}
		f := fragment{id: xxhash.Sum64(whole.Value), total: len(whole.Value)}
		for content := range slices.Chunk(whole.Value, maxBytes-maxFragmentHeadBytes) {
			f.content = content
			fitted = append(fitted, Record{Partition: whole.Partition, Value: f.encode()})
			f.start += len(content)
		}
	}
	return fitted
}

// IsRecord reports whether a value is that of a shuffle's record, or of a fragment.
func IsRecord(recordValue []byte) bool {
	return checkHead(recordValue) == nil || isFragment(recordValue) && checkSum(recordValue) == nil
}

func isFragment(recordValue []byte) bool {
	return len(recordValue) > 0 && recordValue[0] == fragmentVersion
}

// fragment is the bytes of a record's value from start on.
type fragment struct {
	id      uint64 // the hash of the whole value
	total   int    // the length of the whole value
	start   int
	content []byte
}

func (f fragment) isLast() bool { return f.start+len(f.content) == f.total }

func (f fragment) append(dst []byte) []byte {
	dst = binary.AppendUvarint(dst, f.id)
	dst = binary.AppendUvarint(dst, uint64(f.total))
	dst = binary.AppendUvarint(dst, uint64(f.start))
	return append(dst, f.content...)
}

// readFragment reads what append wrote. The fragment borrows from encoded.
func readFragment(encoded []byte) (fragment, error) {
	r := wire.NewReader(encoded)
	id := r.Uvarint()
	total := r.Uvarint()
	start := r.Uvarint()
	if total > MaxRecordBytes || start > total || uint64(r.Len()) > total-start {
		return fragment{}, wire.ErrMalformed
	}
	return fragment{id: id, total: int(total), start: int(start), content: r.Take(r.Len())}, r.Err()
}

// encode returns the fragment as the value of a record.
func (f fragment) encode() []byte {
	encoded := make([]byte, recordHeadBytes, maxFragmentHeadBytes+len(f.content))
	encoded[0] = fragmentVersion
	return withChecksum(f.append(encoded))
}

// partialRecord is what has arrived of a record's value.
type partialRecord struct {
	id      uint64
	total   int
	content []byte // shorter than total
	saved   int    // how much of the content the chain of checkpoints holds
}

// Partials holds the records of which a receiver has read some fragments, but not the last. There is one at most for
// each replica that writes to the shuffle.
type Partials struct {
	records []partialRecord // in order of arrival
}

var errMissingFragment = errors.New("it is a fragment of a record whose earlier fragments are missing")

// find returns the index of the record with an id, or -1.
func (p *Partials) find(id uint64) int {
	return slices.IndexFunc(p.records, func(r partialRecord) bool { return r.id == id })
}

// before returns the bytes that come before a fragment in its record.
func (p *Partials) before(f fragment) ([]byte, error) {
	if f.start == 0 {
		return nil, nil
	}
	i := p.find(f.id)
	if i < 0 || p.records[i].total != f.total || len(p.records[i].content) != f.start {
		return nil, errMissingFragment
	}
	return p.records[i].content, nil
}

// join reads a fragment. If that completes its record, join also returns the record's value. Nothing changes until
// add.
func (p *Partials) join(recordValue []byte) (f fragment, whole []byte, err error) {
	if err := checkSum(recordValue); err != nil {
		return fragment{}, nil, err
	}
	f, err = readFragment(recordValue[recordHeadBytes:])
	if err != nil {
		return fragment{}, nil, err
	}
	before, err := p.before(f)
	if err != nil || !f.isLast() {
		return f, nil, err
	}
	return f, slices.Concat(before, f.content), nil
}

// add keeps a copy of a fragment that join has accepted. The last fragment ends its record.
func (p *Partials) add(f fragment) {
	if f.start == 0 || f.isLast() {
		p.records = slices.DeleteFunc(p.records, func(r partialRecord) bool { return r.id == f.id })
	}
	switch {
	case f.isLast():
	case f.start == 0:
		p.records = append(p.records, partialRecord{id: f.id, total: f.total, content: slices.Clone(f.content)})
	default:
		r := &p.records[p.find(f.id)]
		r.content = append(r.content, f.content...)
	}
}

// Bytes returns the heap that the records hold.
func (p *Partials) Bytes() (bytes int) {
	for _, r := range p.records {
		bytes += cap(r.content)
	}
	return bytes
}

// ChangedBytes estimates the size of the next section.
func (p *Partials) ChangedBytes() (bytes int) {
	for _, r := range p.records {
		bytes += len(r.content) - r.saved
	}
	return bytes
}

// BeginBase makes the next section hold all that has arrived.
func (p *Partials) BeginBase() {
	for i := range p.records {
		p.records[i].saved = 0
	}
}

// AppendSection appends a section to a checkpoint, unless there is no record. The section lists every record, with
// the bytes that have arrived since the last checkpoint.
func (p *Partials) AppendSection(dst []byte) []byte {
	if len(p.records) == 0 {
		return dst
	}
	return wire.AppendSection(dst, wire.ShuffleFragments, func(dst []byte) []byte {
		for i := range p.records {
			r := &p.records[i]
			added := fragment{id: r.id, total: r.total, start: r.saved, content: r.content[r.saved:]}.append(nil)
			dst = binary.AppendUvarint(dst, uint64(len(added)))
			dst = append(dst, added...)
			r.saved = len(r.content)
		}
		return dst
	})
}

// Restore takes the content of the section of a chain's next checkpoint, or nil if that has none.
func (p *Partials) Restore(content []byte) error {
	var listed []partialRecord
	for r := wire.NewReader(content); r.Len() > 0; {
		f, err := readFragment(r.Bytes())
		if err != nil {
			return err
		}
		before, err := p.before(f)
		if err != nil || f.isLast() {
			return wire.ErrMalformed
		}
		arrived := append(before, f.content...)
		listed = append(listed, partialRecord{id: f.id, total: f.total, content: arrived, saved: len(arrived)})
	}
	p.records = listed
	return nil
}
