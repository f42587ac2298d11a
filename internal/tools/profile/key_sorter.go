package profile

import (
	"encoding/binary"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/tools/replay/timesort"
)

// keptKeyBytes is as much of a key's text as the report can show. The key's hash tells it from the others.
const keptKeyBytes = 4 * (maxLabelColumns + 1)

// keyedTime is all that is kept of an event.
type keyedTime struct {
	hash uint64 // of the key's whole text
	time int64
	name string // the start of the key's text, which is borrowed
}

// keySorter brings each key's events together in order of time, in bounded memory.
//
// It sorts twice: by time, and then by the key's hash, which the second sorter takes for a time. That sorter keeps the
// order of equal rows. A row's bytes are the number that it is not being sorted by, and then the key's name.
type keySorter struct {
	byTime, byKey *timesort.Sorter
	batch         engine.PackedRows
}

func newKeySorter(limits timesort.Limits) *keySorter {
	return &keySorter{byTime: timesort.New(limits), byKey: timesort.New(limits)}
}

func (s *keySorter) add(e keyedTime) error {
	// Half of the hashes' range keeps the difference of any two within 64 bits.
	return s.push(s.byTime, e.time, int64(e.hash>>1), e.name[:min(len(e.name), keptKeyBytes)])
}

// push adds a row to the batch, and gives a full batch to a sorter.
func (s *keySorter) push(to *timesort.Sorter, rank, other int64, name string) error {
	s.batch.Data = binary.LittleEndian.AppendUint64(s.batch.Data, uint64(other))
	s.batch.Data = append(s.batch.Data, name...)
	s.batch.Ends = append(s.batch.Ends, len(s.batch.Data))
	s.batch.Times = append(s.batch.Times, rank)
	if s.batch.Len() < engine.BatchRecords {
		return nil
	}
	return s.flush(to)
}

func (s *keySorter) flush(to *timesort.Sorter) error {
	defer s.batch.Reset()
	return to.Add(&s.batch)
}

// each visits the events, key by key. Nothing may be added afterwards.
func (s *keySorter) each(visit func(keyedTime)) error {
	err := s.drain(s.byTime, func(time, hash int64, name string) error { return s.push(s.byKey, hash, time, name) })
	if err != nil {
		return err
	}
	return s.drain(s.byKey, func(hash, time int64, name string) error {
		visit(keyedTime{hash: uint64(hash), time: time, name: name})
		return nil
	})
}

// drain gives a sorter the last batch, and visits all its rows in order.
func (s *keySorter) drain(from *timesort.Sorter, visit func(rank, other int64, name string) error) error {
	if err := s.flush(from); err != nil {
		return err
	}
	merger, err := from.Merge()
	if err != nil {
		return err
	}

	var rows engine.PackedRows
	for {
		if err := merger.Next(&rows); err != nil || rows.Len() == 0 {
			return err
		}
		start := 0
		for row, end := range rows.Ends {
			other := int64(binary.LittleEndian.Uint64(rows.Data[start:]))
			if err := visit(rows.Times[row], other, value.Borrow(rows.Data[start+8:end])); err != nil {
				return err
			}
			start = end
		}
	}
}

func (s *keySorter) close() {
	s.byTime.Close()
	s.byKey.Close()
}
