package windowfn

import (
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
)

// funnelSlider is the slider for funnel. A funnel follows the rows' times whatever the ORDER BY is, so a frame whose
// rows are not in order of time is aggregated afresh.
type funnelSlider struct {
	ordered     *aggregate.FunnelFrame // has the frame's rows from orderedFrom on
	orderedFrom int                    // from this row on, the scanned rows are in order of time
	scannedEnd  int                    // the rows before this number have been looked at
}

func (s *funnelSlider) slide(f *function, rows *sortedRows, frame *frameState) value.Marked {
	s.ordered.DropBefore(frame.from)
	for row := max(s.scannedEnd, frame.from); row < frame.to; row++ {
		if row > frame.from && rows.time(row) < rows.time(row-1) {
			s.orderedFrom = row
			s.ordered.DropBefore(row)
		}
		s.ordered.Add(row, rows.time(row), rows.read(row, f.Args[0]))
	}
	s.scannedEnd = frame.to

	if frame.from < s.orderedFrom {
		return f.aggregateAfresh(rows, frame)
	}
	return value.Marked{Value: s.ordered.Result(&f.buffer)}
}

func (s *funnelSlider) release(*function) {}

func (s *funnelSlider) heapBytes() int { return s.ordered.Bytes() }
