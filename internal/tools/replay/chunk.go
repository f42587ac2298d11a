package replay

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/recordfile"
)

// chunker cuts one file into chunks, for any number of workers.
type chunker struct {
	sequencer *sequencer
	fileName  string
	input     format.Input // how the records are decoded
	constants []format.Constant

	mu         sync.Mutex
	nextOffset int64
	ended      bool
	warnings   []string // of the file's reader, which no chunk has taken yet

	columns  *columnSource // nil for a file of records, which the fields below serve
	reader   recordfile.Reader
	buffered []fileRecord // from the reader's last call
	taken    int          // how many of the buffered records are in chunks
	err      error        // what follows the buffered records
}

// fileRecord is a record in the reader's memory, with the line on which it starts.
type fileRecord struct {
	value []byte
	line  int64
}

// chunk is at most one batch of consecutive records, whose memory it owns.
type chunk struct {
	ticket
	source *chunker

	records  []record.Record
	lines    []int64          // the line on which each record starts
	text     []byte           // the memory of the records' values
	file     format.FileBatch // the worker's decoder reads this beside the records
	warnings []string

	// At most one of these follows the records. A rejected record may be still unread, so the source stays locked
	// until chunker.resume.
	rejected *recordfile.RejectedRecord
	readErr  error
}

// next refills a chunk, and gives it the next ticket. It reports false if there are no more chunks.
func (s *chunker) next(c *chunk) bool {
	*c = chunk{
		source:  s,
		records: c.records[:0],
		lines:   c.lines[:0],
		text:    c.text[:0],
		file:    c.file,
	}
	c.file.Constants = s.constants

	s.mu.Lock()
	if s.ended {
		s.mu.Unlock()
		return false
	}

	s.fill(c)
	turn, ok := s.sequencer.take()
	if !ok {
		s.ended = true
		s.mu.Unlock()
		return false
	}

	c.ticket = turn
	if c.rejected == nil {
		s.mu.Unlock()
	}
	return true
}

// resume unlocks the chunker after a chunk with a rejected record. If err is not nil, there are no more chunks.
func (s *chunker) resume(err error) {
	s.ended = err != nil
	s.mu.Unlock()
}

func (s *chunker) fill(c *chunk) {
	var err error
	if s.columns != nil {
		err = s.columns.fill(c, s.nextOffset)
	} else {
		err = s.fillWithRecords(c)
	}
	s.nextOffset += int64(len(c.records))
	c.warnings = s.warnings
	s.warnings = nil
	if err == nil {
		return
	}

	if rejected, ok := errors.AsType[*recordfile.RejectedRecord](err); ok {
		c.rejected = rejected
		s.nextOffset++
		return
	}
	s.ended = true
	if !errors.Is(err, io.EOF) {
		c.readErr = s.readError(err)
	}
}

// fillWithRecords returns the reader's error once the records before that are all in chunks.
func (s *chunker) fillWithRecords(c *chunk) error {
	if s.taken == len(s.buffered) {
		s.buffered = s.buffered[:0]
		s.taken = 0
		s.err = s.reader.Read(func(value []byte, line int64) {
			s.buffered = append(s.buffered, fileRecord{value: value, line: line})
		})
	}

	batch := s.buffered[s.taken:min(s.taken+engine.BatchRecords, len(s.buffered))]
	c.copyRecords(batch, s.nextOffset)
	s.taken += len(batch)
	if s.taken < len(s.buffered) {
		return nil
	}
	return s.err
}

// readError adds to an error the place where reading has failed. The chunker must be locked.
func (s *chunker) readError(err error) error {
	place := s.fileName // A reader of columns names the line or the row itself.
	if s.columns == nil {
		place = s.originAt(s.reader.Line()).String()
	}
	return fmt.Errorf("reading %s: %w", place, recordfile.ExplainError(err))
}

func (s *chunker) originAt(line int64) origin {
	fileFormat := s.input.Value.Format
	return origin{file: s.fileName, line: line, isBinary: fileFormat.NeedsSchema() || fileFormat == format.Parquet}
}

// copyRecords copies records into an empty chunk. Consecutive lines are copied as one run, with their line feeds.
func (c *chunk) copyRecords(batch []fileRecord, firstOffset int64) {
	size := 1 // so that an empty record is not nil, which would be a tombstone
	for _, next := range batch {
		size += len(next.value) + len("\n")
	}
	if cap(c.text) > 2*max(size, recordfile.ReadBytes) {
		c.text = nil // give back the memory of an unusually long record
	}
	c.text = slices.Grow(c.text, size)
	c.records = slices.Grow(c.records, len(batch))[:len(batch)]
	clear(c.records)

	var run []byte // yet to be copied
	for i, next := range batch {
		if longer, ok := extendRun(run, next.value); ok {
			run = longer
		} else {
			c.text = append(c.text, run...)
			run = next.value
		}

		end := len(c.text) + len(run)
		rec := &c.records[i]
		rec.Value = c.text[end-len(next.value) : end]
		rec.Offset = firstOffset + int64(i)
		rec.Time = record.NoTime
		c.lines = append(c.lines, next.line)
	}
	c.text = append(c.text, run...)
}

// extendRun extends a run through the next record, if exactly one byte lies between them in memory.
func extendRun(run, next []byte) ([]byte, bool) {
	start := len(run) + 1
	if len(next) == 0 || cap(run) < start+len(next) {
		return nil, false
	}
	run = run[:start+len(next)]
	return run, &run[start] == &next[0]
}

// originOf says where one of the chunk's records comes from.
func (c *chunk) originOf(rec *record.Record) origin {
	return c.source.originAt(c.lines[rec.Offset-c.records[0].Offset])
}
