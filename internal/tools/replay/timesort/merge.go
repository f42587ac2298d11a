package timesort

import (
	"cmp"
	"io"
	"slices"

	"github.com/sessionizer/sessionizer/internal/engine"
)

const (
	// A batch ends with the row that takes it to batchBytes, or to engine.BatchRecords.
	batchBytes = 256 << 10

	// The open runs share mergeBytes for their buffers, within these bounds for each.
	mergeBytes   = 16 << 20
	minReadBytes = 32 << 10
	maxReadBytes = 128 << 10
)

// Merger reads the rows of some runs in order of time, and then in the order of the runs.
type Merger struct {
	file      io.ReaderAt
	runs      []run
	readBytes int

	unopened []int        // the numbers of the runs that the merge has not reached, by their first times
	heads    []head       // of the open runs, as a binary heap
	readers  []*runReader // by the number of the run; nil unless the run is open
	spare    [][]byte     // the buffers of the runs that have ended
}

// head is the next row of an open run.
type head struct {
	time int64
	run  int
}

func (h head) before(other head) bool {
	return h.time < other.time || h.time == other.time && h.run < other.run
}

func newMerger(file io.ReaderAt, runs []run) *Merger {
	share := mergeBytes / max(1, overlap(runs))
	m := &Merger{
		file:      file,
		runs:      runs,
		readBytes: min(max(share, minReadBytes), maxReadBytes),
		readers:   make([]*runReader, len(runs)),
	}
	for number := range runs {
		m.unopened = append(m.unopened, number)
	}
	slices.SortFunc(m.unopened, func(a, b int) int { return cmp.Compare(runs[a].firstTime, runs[b].firstTime) })
	return m
}

// Next replaces the contents of rows with the next batch, which is empty after the last row. After an error the
// Merger and the rows must not be used.
func (m *Merger) Next(rows *engine.PackedRows) error {
	rows.Reset()
	for rows.Len() < engine.BatchRecords && len(rows.Data) < batchBytes {
		for m.hasReachedRun() {
			if err := m.openRun(); err != nil {
				return err
			}
		}
		if len(m.heads) == 0 {
			break
		}
		if err := m.takeRow(rows); err != nil {
			return err
		}
	}
	return nil
}

// hasReachedRun reports whether the next row may be in a run that is not open yet.
func (m *Merger) hasReachedRun() bool {
	if len(m.unopened) == 0 {
		return false
	}
	return len(m.heads) == 0 || m.runs[m.unopened[0]].firstTime <= m.heads[0].time
}

func (m *Merger) openRun() error {
	number := m.unopened[0]
	m.unopened = m.unopened[1:]
	opened := m.runs[number]
	reader := &runReader{
		file:    m.file,
		next:    opened.start,
		end:     opened.end,
		storage: m.takeBuffer(),
		time:    opened.firstTime,
	}
	if _, err := reader.readHeader(); err != nil {
		return err
	}

	m.readers[number] = reader
	m.heads = append(m.heads, head{time: reader.time, run: number})
	m.siftUp()
	return nil
}

func (m *Merger) takeBuffer() []byte {
	if len(m.spare) == 0 {
		return make([]byte, m.readBytes)
	}
	buffer := m.spare[len(m.spare)-1]
	m.spare = m.spare[:len(m.spare)-1]
	return buffer
}

// takeRow moves the first of the heads to rows.
func (m *Merger) takeRow(rows *engine.PackedRows) (err error) {
	first := &m.heads[0]
	reader := m.readers[first.run]
	rows.Data, err = reader.appendRow(rows.Data)
	if err != nil {
		return err
	}
	rows.EndRow(first.time)

	hasMore, err := reader.readHeader()
	if hasMore {
		first.time = reader.time
	} else {
		m.spare = append(m.spare, reader.storage)
		m.readers[first.run] = nil
		last := len(m.heads) - 1
		*first = m.heads[last]
		m.heads = m.heads[:last]
	}
	if len(m.heads) > 1 {
		m.siftDown()
	}
	return err
}

// siftUp moves the last head to its place in the heap.
func (m *Merger) siftUp() {
	heads := m.heads
	for at := len(heads) - 1; at > 0; {
		parent := (at - 1) / 2
		if heads[parent].before(heads[at]) {
			return
		}
		heads[parent], heads[at] = heads[at], heads[parent]
		at = parent
	}
}

// siftDown moves the first head to its place in the heap.
func (m *Merger) siftDown() {
	heads := m.heads
	moved := heads[0]
	at := 0
	for child := 1; child < len(heads); child = 2*at + 1 {
		if child+1 < len(heads) && heads[child+1].before(heads[child]) {
			child++
		}
		if moved.before(heads[child]) {
			break
		}
		heads[at] = heads[child]
		at = child
	}
	heads[at] = moved
}
