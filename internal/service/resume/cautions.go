package resume

import (
	"context"
	"fmt"
	"time"
)

// findCautions sets the Cautions of a Transition that has chosen its offsets.
func (t *Transition) findCautions(ctx context.Context) error {
	p := t.planner
	if t.dropsErasures() {
		t.Cautions = append(t.Cautions, "the query has another key, so what the group remembers of erased keys is "+
			"dropped, and a straggler from before an erasure counts again")
	}

	times := succession{Transition: t}
	times.readTimes()
	if !t.Topology.Layout.Shuffled() || !p.pipe.Job.Plan.WaitsForTime() || times.reached.Watermark <= 0 {
		return nil
	}
	watermark := time.UnixMicro(times.reached.Watermark).UTC()
	for _, topic := range p.added {
		behind, err := t.countBefore(ctx, topic, watermark)
		if err != nil {
			return err
		}
		if behind > 0 {
			t.Cautions = append(t.Cautions, fmt.Sprintf("about %d records of the added topic %s are from before the "+
				"group's watermark, and become dead letters if their windows have expired. To skip them, add the topic "+
				"with SESSIONIZER_START=%s. To count them, reprocess all topics after `sessionizer reset`",
				behind, topic, watermark.Format(time.RFC3339Nano)))
		}
	}
	return nil
}

// countBefore counts the offsets that an added topic's tasks read before they come to a Kafka timestamp.
func (t *Transition) countBefore(ctx context.Context, topic string, at time.Time) (count int64, _ error) {
	ends, err := t.planner.kafka.OffsetsAt(ctx, at, topic)
	if err != nil {
		return 0, err
	}
	for partition, end := range ends {
		if start, isNew := t.offsets[partition]; isNew {
			count += max(0, end-start)
		}
	}
	return count, nil
}
