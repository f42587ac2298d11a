package replay

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

// feed deals a file's records out in chunks.
type feed struct {
	turns  *turns
	name   string
	binary bool

	mu     sync.Mutex
	reader reader
	read   []located // by the reader's last call
	dealt  int       // of those
	err    error     // that follows them
	next   int64     // the offset of the next record
	ended  bool
}

type located struct {
	record []byte
	line   int64
}

// chunk is at most a batch of records, which it owns.
type chunk struct {
	ticket
	feed    *feed
	records []record.Record
	lines   []int64 // where each starts
	text    []byte
	// At most one of these follows the records. While there is a refusal the feed stays
	// locked, since its record may be still to read.
	refused *refusal
	err     error
}

// deal fills a chunk, and reports false if there are no more.
func (f *feed) deal(c *chunk) (ok bool) {
	*c = chunk{feed: f, records: c.records[:0], lines: c.lines[:0], text: c.text[:0]}
	f.mu.Lock()
	if !f.ended {
		f.fill(c)
		c.ticket, ok = f.turns.take()
	}
	f.ended = f.ended || !ok
	if c.refused == nil || !ok {
		f.mu.Unlock()
	}
	return ok
}

func (f *feed) fill(c *chunk) {
	if f.dealt == len(f.read) {
		f.read = f.read[:0]
		f.dealt = 0
		f.err = f.reader.read(func(record []byte, line int64) { f.read = append(f.read, located{record, line}) })
	}
	batch := f.read[f.dealt:min(f.dealt+engine.BatchRecords, len(f.read))]
	c.take(batch, f.next)
	f.next += int64(len(batch))
	f.dealt += len(batch)
	if f.dealt < len(f.read) || f.err == nil {
		return
	}
	c.refused, _ = errors.AsType[*refusal](f.err)
	if c.refused != nil {
		f.next++
	} else if f.ended = true; !errors.Is(f.err, io.EOF) {
		c.err = f.failure(f.err)
	}
}

// take copies records into an empty chunk. Lines that follow each other are copied as one run.
func (c *chunk) take(batch []located, firstOffset int64) {
	size := 1 // so that an empty record is not nil
	for _, l := range batch {
		size += len(l.record) + len("\n")
	}
	if cap(c.text) > 2*max(size, readBytes) {
		c.text = nil
	}
	c.text = slices.Grow(c.text, size)
	c.records = slices.Grow(c.records, len(batch))[:len(batch)]
	clear(c.records)
	var run []byte // yet to be copied
	for i, l := range batch {
		if longer, ok := joined(run, l.record); ok {
			run = longer
		} else {
			c.text = append(c.text, run...)
			run = l.record
		}
		end := len(c.text) + len(run)
		rec := &c.records[i]
		rec.Value = c.text[end-len(l.record) : end]
		rec.Offset = firstOffset + int64(i)
		rec.Time = record.NoTime
		c.lines = append(c.lines, l.line)
	}
	c.text = append(c.text, run...)
}

// joined returns a run with the next record, if only one byte lies between them in memory.
func joined(run, next []byte) ([]byte, bool) {
	start := len(run) + 1
	if len(next) == 0 || cap(run) < start+len(next) {
		return nil, false
	}
	run = run[:start+len(next)]
	return run, &run[start] == &next[0]
}

// resume follows a refusal, with what became of it.
func (f *feed) resume(err error) {
	f.ended = err != nil
	f.mu.Unlock()
}

// failure says where reading has failed. The feed is locked.
func (f *feed) failure(err error) error {
	return fmt.Errorf("reading %s: %w", f.at(f.reader.line()), explain(err))
}

func (f *feed) at(line int64) origin { return origin{file: f.name, line: line, binary: f.binary} }

func (c *chunk) origin(rec *record.Record) origin {
	if rec.Offset == record.NoOffset {
		return origin{file: "a subquery"}
	}
	from := c.feed.at(c.lines[rec.Offset-c.records[0].Offset])
	from.event = rec.Event
	return from
}
