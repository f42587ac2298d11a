package engine

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// BatchRecords is the most records in a batch.
const BatchRecords = 1024

const (
	// A batch ends with the record that takes it to batchBytes.
	batchBytes = 4 << 20

	// Where records are split, a batch ends with the record that takes it to usualSplitBytes, or within a record
	// at maxSplitBytes. Each event counts for eventOverhead bytes besides its own.
	usualSplitBytes = 256 << 10
	maxSplitBytes   = 2 << 20
	eventOverhead   = 128
)

// splitter decodes records as a batch of events: one event for each record, or the events that the framing and
// then each UNNEST give. A batch may end inside a record. The splitter remembers nothing of that: the next batch
// starts from the partition's record.Cursor.
type splitter struct {
	framing format.Framing
	values  format.Format
	decoder *decode.Decoder
	splits  bool // whether a record can hold several events
	// maxBytes is batchBytes, or less after Worker.LimitSteps.
	maxBytes int

	frames  layer // the events that the framing gives
	unnests []*unnester
	last    *layer // the events that the query sees

	positions []int64         // by row of the last layer
	pieces    [][]byte        // of the record that is being framed
	unframed  []decode.Unread // the rows of frames whose records the framing has refused
}

// layer is a batch of events, each of which is a part of an event of the layer before.
type layer struct {
	events   []record.Record
	origins  []eventOrigin // by row; empty if each record is one event
	inputs   []column.Column
	outcomes *rowOutcomes
}

// eventOrigin says where in its record an event of a layer is.
type eventOrigin struct {
	parent     int  // the row in the layer before
	index      int  // among the parts of that parent
	endsParent bool // it is the parent's last part
	record     int  // the index of the record in the batch
	endsRecord bool
}

// newSplitter returns a splitter whose last layer has the given outcomes.
func newSplitter(job *Job, outcomes *rowOutcomes) *splitter {
	query := job.Plan
	s := &splitter{
		framing:  job.Input.Framing,
		values:   job.Input.Value.Format,
		decoder:  decode.NewDecoder(job.Input, query.Fields),
		splits:   job.Input.Framing != "" || len(query.Unnests) > 0,
		frames:   newLayer(query),
		maxBytes: batchBytes,
	}
	s.last = &s.frames
	for i := range query.Unnests {
		unnester := newUnnester(query, &query.Unnests[i], s.decoder)
		s.unnests = append(s.unnests, unnester)
		s.last = &unnester.layer
	}
	s.last.outcomes = outcomes
	return s
}

func newLayer(query *plan.Plan) layer {
	return layer{inputs: make([]column.Column, query.Inputs), outcomes: &rowOutcomes{}}
}

// layerAt returns the frames for depth 0, and otherwise the layer of that UNNEST, counting from 1.
func (s *splitter) layerAt(depth int) *layer {
	if depth == 0 {
		return &s.frames
	}
	return &s.unnests[depth-1].layer
}

// read fills the last layer and the positions. If the batch is empty because the first record's schema is
// pending, it returns that schema.
func (s *splitter) read(cursor *record.Cursor, from record.Partition, records []record.Record) *format.Pending {
	firstParts := make([]int, 1+len(s.unnests)) // by depth: where in the first record the batch starts
	eventsDone := 0
	resumesRecord := len(records) > 0 && cursor.Events > 0 && cursor.Offset == records[0].Offset
	if resumesRecord {
		copy(firstParts, cursor.Next)
		eventsDone = cursor.Events
	}

	if s.splits {
		s.frame(records, firstParts[0])
	} else {
		s.frames.events = firstBatch(records, s.maxBytes)
	}
	pending := s.decode(from)
	for i, unnester := range s.unnests {
		unnester.expand(s.layerAt(i), firstParts[i+1])
	}
	s.numberEvents(eventsDone, cursor.Ahead)

	if len(s.last.events) > 0 {
		return nil
	}
	return pending
}

// dropEvents forgets the batch's events, which point into their records.
func (s *splitter) dropEvents() {
	if !s.splits {
		s.frames.events = nil
		return
	}
	clear(s.pieces)
	for depth := range 1 + len(s.unnests) {
		clear(s.layerAt(depth).events)
	}
}

// numberEvents gives each event its position and, if it is a part of its record, its number there from 1. Until
// then a part's Event is only known to be above 0. number is how many events of the first record are done, and
// ahead is as in record.Cursor.
func (s *splitter) numberEvents(number int, ahead int64) {
	events := s.last.events
	positions := slices.Grow(s.positions[:0], len(events))[:len(events)]
	s.positions = positions
	for row := range events {
		event := &events[row]
		positions[row] = event.Offset + ahead
		if event.Event == 0 {
			number = 0
			continue
		}

		number++
		event.Event = number
		if s.last.origins[row].endsRecord {
			number = 0
		} else {
			ahead++
		}
	}
}

// shiftPositions corrects a batch that was read from a zero cursor for a cursor that is so far ahead.
func (s *splitter) shiftPositions(ahead int64) {
	for i := range s.positions {
		s.positions[i] += ahead
	}
}

// firstBatch returns as many of the first records as make one batch of about maxBytes.
func firstBatch(records []record.Record, maxBytes int) []record.Record {
	size := 0
	for i := range records {
		size += len(records[i].Value)
		if size >= maxBytes || i+1 == BatchRecords {
			return records[:i+1]
		}
	}
	return records
}

var reframed = record.Rejection{
	Reason: record.NotAnArray,
	Detail: "some of its events were read under another SESSIONIZER_FRAMING",
}

// frame fills the frames from the records, starting with the piece first of the first record. A record that has
// no pieces stays as one row, so that it has an outcome.
func (s *splitter) frame(records []record.Record, first int) {
	frames := &s.frames
	frames.events = frames.events[:0]
	frames.origins = frames.origins[:0]
	s.unframed = s.unframed[:0]

	size := 0
	for i := 0; i < len(records) && size < min(usualSplitBytes, s.maxBytes); i++ {
		event := records[i]
		if why := s.cutIntoPieces(event.Value, first); why != nil {
			s.unframed = append(s.unframed, decode.Unread{Row: len(frames.events), Rejection: *why})
			first = 0
		}
		event.Event = 1
		if len(s.pieces) == 0 {
			event.Event = 0
			s.pieces = append(s.pieces, event.Value)
		}

		for index := first; index < len(s.pieces); index++ {
			if size >= maxSplitBytes {
				return
			}
			isLast := index+1 == len(s.pieces)
			event.Value = s.pieces[index]
			frames.events = append(frames.events, event)
			frames.origins = append(frames.origins, eventOrigin{
				index:      index,
				endsParent: isLast,
				record:     i,
				endsRecord: isLast,
			})
			size += eventOverhead + exchange.OriginalBytes(&event)
		}
		first = 0
	}
}

// cutIntoPieces sets the pieces of a record's value, some of which may have been read. If the record is
// bad, it leaves no pieces and says why.
func (s *splitter) cutIntoPieces(content []byte, piecesDone int) (why *record.Rejection) {
	s.pieces, why = decode.Split(s.framing, s.values, s.pieces[:0], content)
	if why == nil && piecesDone > 0 && piecesDone >= len(s.pieces) {
		why = &reframed
	}
	if why != nil {
		s.pieces = s.pieces[:0]
	}
	return why
}

// decode fills the fields of the frames. It cuts the layer short where the decoder stops.
func (s *splitter) decode(from record.Partition) *format.Pending {
	frames := &s.frames
	batch, unread, pending := s.decoder.Decode(from, frames.events)
	frames.events = frames.events[:batch.Rows]
	copy(frames.inputs[plan.FirstField:], batch.Columns)

	frames.outcomes.reset(len(frames.events), unread)
	for _, refused := range s.unframed {
		if refused.Row < len(frames.events) {
			frames.outcomes.reject(refused.Row, refused.Reason, refused.Detail)
		}
	}
	return pending
}

// advance moves a cursor past the batch's first events, and returns how many records that finishes.
func (s *splitter) advance(cursor *record.Cursor, done int) (records int) {
	if done == 0 {
		return 0
	}
	row := done - 1
	event := &s.last.events[row]
	*cursor = record.Cursor{Ahead: s.positions[row] - event.Offset}
	if !s.splits {
		return done
	}

	origin := s.last.origins[row]
	if origin.endsRecord {
		return origin.record + 1
	}
	cursor.Ahead++
	cursor.Offset = event.Offset
	cursor.Events = event.Event
	cursor.Next = s.indexesAfter(row)
	return origin.record
}

// indexesAfter returns, for each layer, the index of the part that holds the event after a row of the last
// layer. It adds one as an odometer does: a last part turns to 0, and carries into the layer before.
func (s *splitter) indexesAfter(row int) []int {
	indexes := make([]int, 1+len(s.unnests))
	carries := true
	for depth := len(s.unnests); depth >= 0; depth-- {
		origin := s.layerAt(depth).origins[row]
		switch {
		case !carries:
			indexes[depth] = origin.index
		case !origin.endsParent:
			indexes[depth] = origin.index + 1
			carries = false
		}
		row = origin.parent
	}
	return indexes
}
