package engine

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A batch has at most BatchRecords, and ends with the record that takes it to
// batchBytes. Where records are split, it ends with the one that takes it to
// usualSplitBytes, or within one at mostSplitBytes.
const (
	BatchRecords    = 1024
	batchBytes      = 4 << 20
	usualSplitBytes = 256 << 10
	mostSplitBytes  = 2 << 20
	eventOverhead   = 128
)

// splitter decodes records as a batch of events: one for each, or those that the
// framing and then each UNNEST give. A batch may end inside a record. The splitter
// keeps nothing of that, and the next batch starts by the partition's Cursor.
type splitter struct {
	framing format.Framing
	decoder *decode.Decoder
	splits  bool
	frames  layer
	unnests []*unnester
	last    *layer

	pieces    [][]byte
	refused   []decode.Unread // rows of frames
	positions []int64
}

// layer is a batch of events, each a part of one in the layer before.
type layer struct {
	events   []record.Record
	links    []link // unless records are events
	inputs   []column.Column
	verdicts *verdicts
}

type link struct {
	parent, index int
	last          bool // of its parent
	record        int
	endsRecord    bool
}

func newSplitter(job *Job, outcomes *verdicts) *splitter {
	plan := job.Plan
	s := &splitter{
		framing: job.Input.Framing, decoder: decode.NewDecoder(job.Input, plan.Fields), splits: job.Input.Framing != "" || len(plan.Unnests) > 0,
		frames: newLayer(plan),
	}
	s.last = &s.frames
	for i := range plan.Unnests {
		s.unnests = append(s.unnests, newUnnester(&plan.Unnests[i], s.decoder, newLayer(plan)))
		s.last = &s.unnests[i].layer
	}
	s.last.verdicts = outcomes
	return s
}

func newLayer(plan *plan.Plan) layer {
	return layer{inputs: make([]column.Column, plan.Inputs), verdicts: &verdicts{}}
}

// read fills the last layer and the positions. It says if the first record's schema is pending.
func (s *splitter) read(at *record.Cursor, from record.Partition, records []record.Record) *format.Pending {
	next := make([]int, 1+len(s.unnests))
	number := 0
	if len(records) > 0 && at.Events > 0 && at.Offset == records[0].Offset {
		copy(next, at.Next)
		number = at.Events
	}
	if s.splits {
		s.frame(records, next[0])
	} else {
		s.frames.events = firstBatch(records)
	}
	pending := s.decode(from)
	parents := &s.frames
	for i, u := range s.unnests {
		u.expand(parents, next[1+i])
		parents = &u.layer
	}
	s.positions = s.positions[:0]
	for row, ahead := 0, at.Ahead; row < len(s.last.events); row++ {
		event := &s.last.events[row]
		s.positions = append(s.positions, event.Offset+ahead)
		if event.Event == 0 {
			number = 0
			continue
		}
		event.Event = number + 1
		number = number + 1
		ahead = ahead + 1
		if s.last.links[row].endsRecord {
			number = 0
			ahead = ahead - 1
		}
	}
	if len(s.last.events) > 0 {
		return nil
	}
	return pending
}

// shift makes the positions of a batch that was read from a zero Cursor those from one so far ahead.
func (s *splitter) shift(ahead int64) {
	for i := range s.positions {
		s.positions[i] += ahead
	}
}

func firstBatch(records []record.Record) []record.Record {
	size := 0
	for i := range records {
		size += len(records[i].Value)
		if size >= batchBytes || i+1 == BatchRecords {
			return records[:i+1]
		}
	}
	return records
}

var reframed = record.Rejection{Reason: record.NotAnArray, Detail: "some of its events were read under another SESSIONIZER_FRAMING"}

// frame starts with a piece of the first record.
func (s *splitter) frame(records []record.Record, first int) {
	l := &s.frames
	size := 0
	l.events = l.events[:0]
	l.links = l.links[:0]
	s.refused = s.refused[:0]
	for i := 0; i < len(records) && size < usualSplitBytes; i, first = i+1, 0 {
		event := records[i]
		var why *record.Rejection
		s.pieces, why = decode.Split(s.framing, s.pieces[:0], event.Value)
		if why == nil && first > 0 && first >= len(s.pieces) {
			why = &reframed
		}
		if why != nil {
			first = 0
			s.refused = append(s.refused, decode.Unread{Row: len(l.events), Rejection: *why})
			s.pieces = s.pieces[:0]
		}
		event.Event = min(len(s.pieces), 1)
		if len(s.pieces) == 0 {
			s.pieces = append(s.pieces, event.Value)
		}
		for index := first; index < len(s.pieces); index++ {
			if size >= mostSplitBytes {
				return
			}
			last := index+1 == len(s.pieces)
			event.Value = s.pieces[index]
			l.events = append(l.events, event)
			l.links = append(l.links, link{index: index, last: last, record: i, endsRecord: last})
			size += eventOverhead + exchange.OriginalBytes(&event)
		}
	}
}

func (s *splitter) decode(from record.Partition) *format.Pending {
	l := &s.frames
	batch, unread, pending := s.decoder.Decode(from, l.events)
	l.events = l.events[:batch.NumRows()]
	for i, a := range batch.Columns() {
		l.inputs[plan.FirstField+i] = column.View(a)
	}
	l.verdicts.reset(len(l.events), unread)
	for _, r := range s.refused {
		if r.Row < len(l.events) {
			l.verdicts.reject(r.Row, r.Reason, r.Detail)
		}
	}
	return pending
}

// advance moves a Cursor past the first so many events, and returns how many records that finishes.
func (s *splitter) advance(at *record.Cursor, done int) (records int) {
	if done == 0 {
		return 0
	}
	row := done - 1
	event := &s.last.events[row]
	*at = (record.Cursor{Ahead: s.positions[row] - event.Offset})
	if !s.splits {
		return done
	}
	records = s.last.links[row].record
	if s.last.links[row].endsRecord {
		return records + 1
	}
	at.Ahead = at.Ahead + 1
	at.Offset = event.Offset
	at.Events = event.Event
	at.Next = make([]int, 1+len(s.unnests))
	for depth, carries := len(s.unnests), true; depth >= 0; depth-- {
		links := s.frames.links
		if depth > 0 {
			links = s.unnests[depth-1].links
		}
		switch l := links[row]; {
		case !carries:
			at.Next[depth] = l.index
		case !l.last:
			at.Next[depth] = l.index + 1
			carries = false
		}
		row = links[row].parent
	}
	return records
}
