package engine

import (
	"encoding/binary"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Sorting an input that has an end cuts Process in two, as a shuffle does. Pack reads records as far as the rows of
// the first stage. The caller puts those rows in order of time, and AdvanceSorted applies them (sorted.go). So each
// record is decoded once, and each event is sorted on its own, whatever record it came in.

// PackedRows is a batch of events, each as its time and a string of bytes. The bytes hold the first stage's columns,
// and then a zero, since a stage may have no columns. A row with no bytes only moves the watermark, as an event that
// WHERE has removed does. An erasure has its subject, and then a byte that is not zero.
//
// The layout is private to one process, and has no version.
type PackedRows struct {
	Times []int64
	Ends  []int // where each row's bytes end in Data
	Data  []byte
}

// These end a packed row.
const (
	endOfColumns = iota
	endOfErasure
	endOfUntimedErasure
)

// PlaceUntimed gives each erasure that has no time the highest time before it, so that sorting leaves it after all
// the events before it. It takes that time for the earlier batches of the input, and returns it for the next batch.
func (p *PackedRows) PlaceUntimed(highest int64) int64 {
	for row, t := range p.Times {
		highest = max(highest, t)
		if t == operator.NoWatermark {
			p.Times[row] = highest
		}
	}
	return highest
}

func (p *PackedRows) addErasure(erasure exchange.Erasure) {
	p.Data = append(p.Data, erasure.Subject...)
	if erasure.Time == operator.NoWatermark {
		p.Data = append(p.Data, endOfUntimedErasure)
	} else {
		p.Data = append(p.Data, endOfErasure)
	}
	p.EndRow(erasure.Time)
}

// unpackErasure returns the erasure in a packed row with the time t, without its Row.
func unpackErasure(packed []byte, t int64) exchange.Erasure {
	last := len(packed) - 1
	if packed[last] == endOfUntimedErasure {
		t = operator.NoWatermark
	}
	return exchange.Erasure{Subject: value.Borrow(packed[:last]), Time: t}
}

// Len returns the number of rows.
func (p *PackedRows) Len() int { return len(p.Times) }

// Reset empties the batch and keeps its buffers.
func (p *PackedRows) Reset() {
	p.Times = p.Times[:0]
	p.Ends = p.Ends[:0]
	p.Data = p.Data[:0]
}

// EndRow adds a row, whose bytes are those that Data has gained since the last row.
func (p *PackedRows) EndRow(t int64) {
	p.Times = append(p.Times, t)
	p.Ends = append(p.Ends, len(p.Data))
}

// start returns where a row's bytes start in Data.
func (p *PackedRows) start(row int) int {
	if row == 0 {
		return 0
	}
	return p.Ends[row-1]
}

// PackInput is a run of records, and how far Pack has read them.
type PackInput struct {
	Records []record.Record
	cursor  record.Cursor
}

// Pack replaces the contents of rows with the first events of the input, and drops the records that it finishes from
// the input. It needs no State. Call Report after it, which counts the rows for the first stage as Applied.
// Under FORGET_WHEN, call PlaceUntimed too.
func (w *Worker) Pack(from record.Partition, input *PackInput, now time.Time, rows *PackedRows) Progress {
	waiting := w.read(&input.cursor, from, input.Records, now)
	done := w.first.outcomes.allowedRows(w.job.BadData)
	times := w.inputs[plan.EventTime].AllBits()

	erasures := w.first.outcomes.erasures
	rows.Reset()
	for row, outcome := range w.first.outcomes.byRow[:done] {
		switch {
		case outcome == Applied:
			rows.Data = packColumns(rows.Data, w.first.columns, row)
			rows.Data = append(rows.Data, endOfColumns)
			rows.EndRow(times[row])
		case len(erasures) > 0 && erasures[0].Row == row:
			rows.addErasure(erasures[0])
			erasures = erasures[1:]
		case outcome.onlyMovesTime() && w.isTimed(row):
			rows.EndRow(times[row])
		}
	}

	progress := w.finishEvents(&input.cursor, done)
	progress.Waiting = waiting
	input.Records = input.Records[progress.Records:]
	return progress
}

// AnnotatesEveryRow reports whether the job is only STITCH and window functions, none of whose results are removed.
// Its results then have all that its packed rows have, and more.
func (j *Job) AnnotatesEveryRow() bool {
	for number := range j.Plan.Stages {
		stage := j.stage(number)
		if stage.Kind != plan.Analyzing && stage.Kind != plan.Stitching || stage.Having != nil {
			return false
		}
	}
	return true
}

// isTimed reports whether an event of the current batch has a time that can move the watermark.
func (w *Worker) isTimed(row int) bool { return w.times.reach[row] != noReach }

// A packed value starts with its kind and these flags, which say what follows. It has no marks, since only the
// results of a stage have those.
const (
	packedBits = 1 << 6 // a varint
	packedText = 1 << 7 // a length, and that many bytes
)

func packColumns(dst []byte, columns []column.Column, row int) []byte {
	for i := range columns {
		v := columns[i].At(row)
		head := len(dst)
		dst = append(dst, byte(v.Kind))
		if v.Bits != 0 {
			dst[head] |= packedBits
			dst = binary.AppendVarint(dst, v.Bits)
		}
		if v.Text != "" {
			dst[head] |= packedText
			dst = binary.AppendUvarint(dst, uint64(len(v.Text)))
			dst = append(dst, v.Text...)
		}
	}
	return dst
}

// unpackColumns appends the values of a packed row to the columns.
func unpackColumns(columns []column.Column, packed []byte) {
	for i := range columns {
		head := packed[0]
		packed = packed[1:]
		v := value.Value{Kind: value.Kind(head &^ (packedBits | packedText))}
		if head&packedBits != 0 {
			bits, size := binary.Varint(packed)
			v.Bits = bits
			packed = packed[size:]
		}
		if head&packedText != 0 {
			length, size := binary.Uvarint(packed)
			end := size + int(length)
			v.Text = value.Borrow(packed[size:end])
			packed = packed[end:]
		}
		columns[i].Append(v)
	}
}
