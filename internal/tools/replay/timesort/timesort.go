// Package timesort puts any number of rows in order of time, in bounded memory. Rows with one time keep their order.
//
// It is an external merge sort. A Sorter gathers a few megabytes of rows, sorts them, and writes them to a temporary
// file as a run. A Merger then reads the runs side by side. It opens a run only when it reaches the run's first time,
// so rows that came nearly in order cost little more than one write and one read. Rows that fit in one run never
// touch the disk.
//
// Call Sorter.Add for all rows, then Sorter.Merge once, and Sorter.Close after the last use of the Merger. Nothing
// here is safe for concurrent use.
package timesort

import (
	"io"
	"math"
	"slices"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/tools/replay/spool"
)

// Limits bound a Sorter's memory.
type Limits struct {
	// RunBytes is the memory in which rows are gathered. A run ends with the batch that takes it there.
	RunBytes int
	// OpenRuns is the most runs that are read side by side, and is at least 2. More take a further pass.
	OpenRuns int
}

// DefaultLimits sort 4 GiB of rows in no order with one pass of merging, and 4 TiB with two.
var DefaultLimits = Limits{RunBytes: 4 << 20, OpenRuns: 1024}

// Sorter takes rows in any order.
type Sorter struct {
	limits Limits
	buffer runBuffer

	file   *spool.Spool
	writer *runWriter // writes to file, and lists the runs in the order of the input
}

// New returns a Sorter with no rows.
func New(limits Limits) *Sorter {
	s := &Sorter{limits: limits}
	s.beginFile(0)
	return s
}

// beginFile directs the runs to a new file, which stays in memory up to the given size.
func (s *Sorter) beginFile(memoryBytes int) {
	s.file = spool.New(memoryBytes)
	s.writer = &runWriter{out: s.file}
}

// Add keeps a copy of the rows. After an error the Sorter can only be closed.
func (s *Sorter) Add(rows *engine.PackedRows) error {
	s.buffer.add(rows)
	if s.buffer.bytes() < s.limits.RunBytes {
		return nil
	}
	return s.buffer.moveTo(s.writer)
}

// Merge returns what reads all the rows in order.
func (s *Sorter) Merge() (*Merger, error) {
	if len(s.writer.runs) == 0 {
		s.beginFile(math.MaxInt) // the only run has fitted in memory so far
	}
	if err := s.buffer.moveTo(s.writer); err != nil {
		return nil, err
	}
	s.buffer = runBuffer{}

	for overlap(s.writer.runs) > s.limits.OpenRuns {
		if err := s.lengthenRuns(); err != nil {
			return nil, err
		}
	}
	return newMerger(s.file, s.writer.runs), nil
}

// lengthenRuns replaces the file by another, in which each group of neighbouring runs has become one run.
func (s *Sorter) lengthenRuns() error {
	source := s.file
	defer source.Close()
	runs := s.writer.runs
	s.beginFile(0)

	for group := range slices.Chunk(runs, s.limits.OpenRuns) {
		if err := mergeIntoRun(s.writer, source, group); err != nil {
			return err
		}
	}
	return nil
}

func mergeIntoRun(writer *runWriter, source io.ReaderAt, runs []run) error {
	merger := newMerger(source, runs)
	var rows engine.PackedRows
	for {
		if err := merger.Next(&rows); err != nil {
			return err
		}
		if rows.Len() == 0 {
			return writer.endRun()
		}

		start := 0
		for row, end := range rows.Ends {
			writer.write(rows.Times[row], rows.Data[start:end])
			start = end
		}
		if writer.err != nil {
			return writer.err
		}
	}
}

// Close gives back the space of the temporary file.
func (s *Sorter) Close() { s.file.Close() }
