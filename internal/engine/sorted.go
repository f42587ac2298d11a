package engine

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
)

// SortedRows is a batch of packed rows in order of time, and how far it has been applied. No row of a later batch
// has a lower time than its last row.
//
// The watermark follows the rows by the job's delay, as it would follow the same events in a stream. The clock does
// not cap it, since no earlier event can follow.
type SortedRows struct {
	PackedRows

	position int64 // of the first row, among all sorted rows
	floor    int64 // the least watermark for these rows
	next     int   // the first row that is not yet applied

	// These hold the rows from next on that the first stage takes, as the Worker's current batch.
	unpacked         bool
	columns          []column.Column
	times, positions []int64
	indexes          []int // among the packed rows; one more follows, which is where the batch ends
}

// Begin follows the filling of the batch. position counts the rows of all earlier batches. floor raises the
// watermark before the first row, and must be below that row's time.
func (r *SortedRows) Begin(position, floor int64) {
	r.position = position
	r.floor = floor
	r.next = 0
	r.unpacked = false
}

// Done reports whether every row has been applied.
func (r *SortedRows) Done() bool { return r.next == r.Len() }

// Unpack does the part of the next AdvanceSorted that needs no State. The Worker must do nothing else in between.
func (w *Worker) Unpack(rows *SortedRows) {
	stage := w.first
	if rows.columns == nil {
		rows.columns = column.New(len(stage.columns))
	}
	column.ResetAll(rows.columns)
	rows.times = rows.times[:0]
	rows.positions = rows.positions[:0]
	rows.indexes = rows.indexes[:0]

	var erasures []exchange.Erasure
	start := rows.start(rows.next)
	for index := rows.next; index < rows.Len(); index++ {
		end := rows.Ends[index]
		if end == start {
			continue
		}
		if packed := rows.Data[start:end]; packed[len(packed)-1] == endOfColumns {
			unpackColumns(rows.columns, packed)
		} else {
			erasure := unpackErasure(packed, rows.Times[index])
			erasure.Row = len(rows.times)
			erasures = append(erasures, erasure)
			for i := range rows.columns {
				rows.columns[i].Append(value.Null)
			}
		}
		rows.times = append(rows.times, rows.Times[index])
		rows.positions = append(rows.positions, rows.position+int64(index))
		rows.indexes = append(rows.indexes, index)
		start = end
	}
	rows.indexes = append(rows.indexes, rows.Len())

	copy(stage.columns, rows.columns)
	loaded := stage.batch.Keys.Load(stage.keyParts, len(rows.times))
	stage.outcomes.reset(loaded, nil)
	stage.outcomes.setErasures(erasures)
	stage.batch.Times = rows.times[:loaded]
	stage.batch.Positions = rows.positions[:loaded]
	rows.indexes = rows.indexes[:loaded+1]
	rows.unpacked = true
}

// AdvanceSorted applies some of the rows to a State that has no backlog. Call ReportSorted after it. Then work off
// the backlog, and call it again until the rows are Done.
func (w *Worker) AdvanceSorted(s *State, rows *SortedRows, now time.Time, sink Sink) {
	defer s.afterBatch(now)
	if !rows.unpacked {
		w.Unpack(rows)
	}
	rows.unpacked = false

	w.listSorted(rows, max(s.eventWatermark, rows.floor))
	done := w.apply(s, sink)
	s.eventWatermark = w.first.batch.Watermarks[done]
	rows.next = rows.indexes[done]
	w.unreportedEvents = done
}

// listSorted lists the rows of the current batch, and the watermark before each and after the last. It starts from
// the given watermark. The highest time before a row is that of the packed row just before it.
func (w *Worker) listSorted(rows *SortedRows, watermark int64) {
	delay := w.job.WatermarkDelay.Microseconds()
	batch := &w.first.batch
	batch.Rows = batch.Rows[:0]
	batch.Watermarks = batch.Watermarks[:0]
	for _, index := range rows.indexes {
		if index > 0 {
			watermark = max(watermark, rows.Times[index-1]-delay)
		}
		batch.Watermarks = append(batch.Watermarks, watermark)
	}
	for row, outcome := range w.first.outcomes.byRow {
		if outcome == Applied {
			batch.Rows = append(batch.Rows, uint32(row))
		}
	}
}

// ReportSorted is Report for AdvanceSorted, and for an Advance with no records. No stage refuses a row that comes in
// order. If one did, the record would be gone by now, so the Sink would get the row's columns in JSON.
func (w *Worker) ReportSorted(sink Sink) Counts {
	w.writeResults(sink)

	done := w.unreportedEvents
	w.unreportedEvents = 0
	counts := w.first.outcomes.report(done, func(row int, why record.Rejection) {
		rejectRow(sink, w.first.rowObject(row), why)
	})
	counts[Erased] = 0 // Report has counted them, after Pack
	return counts
}
