package pipeline

import (
	"math"

	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/telemetry"
)

// measure sets the gauges.
func (s *service) measure() {
	m, totals := s.Telemetry.Metrics, telemetry.Totals{Tasks: len(s.tasks), MemoryLimit: s.Memory.Limit, MemoryShort: s.pressure != ample}
	for _, t := range s.tasks {
		if t.end != math.MaxInt64 {
			m.SetLag(t.partition, max(0, t.end-t.queue.Position()))
		}
		if watermark := t.clock.Time().Watermark; watermark != operator.NoWatermark {
			m.SetWatermark(t.partition, watermark)
		}
		m.SetFlow(t.partition, telemetry.Flow{Records: t.queue.Len(), Bytes: t.queue.Bytes(), Idle: t.idle, Paused: t.paused || t.waiting})
		if t.sender != nil {
			rows, bytes := t.sender.Pending()
			totals.ShuffleRows, totals.ShuffleBytes = totals.ShuffleRows+rows, totals.ShuffleBytes+bytes
		}
		if t.state != nil {
			totals.Size, totals.SeenIDs = totals.Plus(t.state.Size()), totals.SeenIDs+t.state.SeenIDs()
			totals.StateBytes += int64(t.state.Bytes())
		}
	}
	m.SetTotals(totals)
}
