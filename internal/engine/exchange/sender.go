package exchange

import (
	"fmt"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/engine/watermark"
	"github.com/sessionizer/sessionizer/internal/operator"
)

// Sender is the state of one source: its time, and the rows that wait for the next barrier. Those rows are not in
// its checkpoint, since the same barrier writes them to the shuffle topic.
type Sender struct {
	// These are used only if the source reads an input partition, and runs no stage.
	Cursor    record.Cursor
	generator watermark.Generator

	shape      Shape
	source     int
	maxRowText int

	time          Time
	carriesBefore int64
	parcel        Parcel
}

// NewSender returns the Sender of a source of which nothing has been read.
func NewSender(shape Shape, source int) *Sender {
	rowOverhead := column.RowOverhead * shape.width()
	return &Sender{
		generator:     watermark.New(),
		shape:         shape,
		source:        source,
		maxRowText:    MaxRecordBytes - shape.recordOverhead() - rowOverhead,
		time:          NoTime,
		carriesBefore: operator.NoWatermark,
	}
}

// Generator returns what derives the input partition's watermark, under an adaptive delay.
func (s *Sender) Generator() *watermark.Generator { return &s.generator }

// Time returns the source's time.
func (s *Sender) Time() Time { return s.time }

// Raise moves the source's time on, if the given time is later.
func (s *Sender) Raise(t Time) { s.time = s.time.Max(t) }

// CarryBefore has every row before a time carry its original record, as if the watermark were there.
func (s *Sender) CarryBefore(micros int64) { s.carriesBefore = micros }

// CarriesBefore returns the time that CarryBefore was given, or operator.NoWatermark.
func (s *Sender) CarriesBefore() int64 { return s.carriesBefore }

// Rewind prepares a source that has read up to the offset from to go on at the offset to.
func (s *Sender) Rewind(from, to int64) { s.Cursor.Rewind(from, to) }

// Pending returns how much waits for the next barrier.
func (s *Sender) Pending() (rows, bytes int) { return s.parcel.size() }

// MaxRowText returns the most bytes of text that a row's columns and its original record may have together.
func (s *Sender) MaxRowText() int { return s.maxRowText }

// Send routes the rows that in.Rows lists. They have the Shape's columns, are within MaxRowText, and came from the
// records, which go by row too. in.Watermarks are event watermarks.
func (s *Sender) Send(in *operator.Events, columns []column.Column, records []record.Record) {
	for rows := in.Rows; len(rows) > 0; {
		staged := s.parcel.open(&s.shape)
		count := s.stageOrigins(staged, in, rows, records)
		s.stageRows(staged, in, rows[:count], columns)
		rows = rows[count:]
	}
	last := in.Watermarks[len(in.Times)]
	s.Raise(Time{Watermark: last, EventWatermark: last})
}

// Forward is Send for the results of a stage. They keep their positions, and carry no record.
func (s *Sender) Forward(in *operator.Events, columns []column.Column) {
	if len(in.Rows) == 0 {
		return
	}
	staged := s.parcel.open(&s.shape)
	stageBareOrigins(staged, in, in.Rows, 0)
	s.stageRows(staged, in, in.Rows, columns)
}

// ForwardStraggler is Forward for one row that may yet be late, and so carries its record. The row's position must
// name its source, and its columns and the record must be within MaxRowText.
func (s *Sender) ForwardStraggler(in *operator.Events, columns []column.Column, row uint32, original *record.Record) {
	staged := s.parcel.open(&s.shape)
	stageOrigin(staged, in.Times[row], in.Positions[row], original, true)
	s.stageRows(staged, in, []uint32{row}, columns)
}

// NameSource adds the source's number to the positions of its own events.
func (s *Sender) NameSource(positions []int64) {
	for i, local := range positions {
		positions[i] = joinPosition(s.source, local)
	}
}

// stageOrigins fills the fixed columns for the first of some rows, and returns for how many. It stops early once
// their originals would fill a staging.
func (s *Sender) stageOrigins(staged *staging, in *operator.Events, rows []uint32, records []record.Record) int {
	carriesBefore := max(s.time.Watermark, s.carriesBefore)
	mayBeLate := func(row uint32) bool { return in.Times[row] < max(carriesBefore, in.Watermarks[row]) }
	origins := &staged.batch[originColumn]

	done := 0
	for done < len(rows) && origins.TextSize() < stagedBytes {
		// Nearly all rows have neither a place nor an original, and go in runs.
		end := done
		for end < len(rows) && !mayBeLate(rows[end]) && !needsPlace(&records[rows[end]], in.Positions[rows[end]]) {
			end++
		}
		if end > done {
			stageBareOrigins(staged, in, rows[done:end], s.source)
			done = end
			continue
		}

		row := rows[done]
		stageOrigin(staged, in.Times[row], joinPosition(s.source, in.Positions[row]), &records[row], mayBeLate(row))
		done++
	}
	return done
}

// stageOrigin fills the fixed columns for a row with its place and, if it carries that, its original record.
func stageOrigin(staged *staging, t, position int64, original *record.Record, carries bool) {
	_, local := splitPosition(position)
	staged.text = appendPlace(staged.text[:0], original, local)
	staged.batch[timeColumn].Append(value.Value{Kind: value.KindTime, Bits: t, Text: value.Borrow(staged.text)})

	staged.text = staged.text[:0]
	if carries {
		staged.text = appendOriginal(staged.text, original)
	}
	staged.batch[originColumn].Append(value.Value{Kind: value.KindInt, Bits: position, Text: value.Borrow(staged.text)})
}

// stageBareOrigins fills the fixed columns for rows that have neither a place nor an original.
func stageBareOrigins(staged *staging, in *operator.Events, rows []uint32, source int) {
	times := staged.batch[timeColumn].Extend(value.KindTime, len(rows))
	positions := staged.batch[originColumn].Extend(value.KindInt, len(rows))
	for i, row := range rows {
		times[i] = in.Times[row]
		positions[i] = joinPosition(source, in.Positions[row])
	}
}

// stageRows completes one row or more whose fixed columns are filled.
func (s *Sender) stageRows(staged *staging, in *operator.Events, rows []uint32, columns []column.Column) {
	for _, row := range rows {
		staged.partitions = append(staged.partitions, partitionOf(in.Keys.EncodedKey(int(row)), s.shape.Partitions))
	}

	first := int(rows[0])
	isRun := int(rows[len(rows)-1]) == first+len(rows)-1
	for i := range columns {
		if isRun {
			staged.batch[fixedColumns+i].AppendAll(columns[i].Slice(first, first+len(rows)))
		} else {
			staged.batch[fixedColumns+i].Gather(&columns[i], rows)
		}
	}
	s.parcel.encodeIfFull(&s.shape)
}

// Take returns the Parcel for a barrier, and starts the next.
func (s *Sender) Take() Parcel {
	parcel := s.parcel
	s.parcel = Parcel{}
	return parcel
}

// BeginBase does nothing, since every checkpoint of a Sender is whole.
func (s *Sender) BeginBase() {}

// SweepBase reports true, since every checkpoint of a Sender is whole.
func (s *Sender) SweepBase(int) (complete bool) { return true }

// AppendChanges appends a checkpoint to dst. It belongs in the same barrier as the Parcel from Take.
func (s *Sender) AppendChanges(dst []byte) []byte {
	dst = wire.AppendSection(dst, wire.SourceTime, s.time.append)
	dst = s.generator.AppendSection(dst)
	return s.Cursor.AppendSection(dst)
}

// Restore fills a new Sender from its last checkpoint.
func (s *Sender) Restore(checkpoint []byte) error {
	sections := wire.NewReader(checkpoint)
	section := sections.Section()
	if section.Kind != wire.SourceTime {
		return fmt.Errorf("it has a section of kind %d where a source of the shuffle belongs", section.Kind)
	}
	r := wire.NewReader(section.Content)
	s.time = readTime(r)
	if err := r.End(); err != nil {
		return err
	}

	for sections.Len() > 0 {
		if err := s.restoreOptional(sections.Section()); err != nil {
			return err
		}
	}
	return sections.End()
}

func (s *Sender) restoreOptional(section wire.Section) error {
	switch section.Kind {
	case wire.WatermarkGenerator:
		return s.generator.Restore(section.Content)
	case wire.EventCursor:
		return s.Cursor.Restore(section.Content)
	}
	return wire.ErrMalformed
}
