package engine

import (
	"iter"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Keys yields the encoded key of each event that the last call of Process gave to the first stage. progress is what
// that call returned. The keys are valid only as long as that call's records are.
func (w *Worker) Keys(progress Progress) iter.Seq[string] {
	done := progress.Counts.Total()
	return func(yield func(string) bool) {
		batch := &w.first.batch
		for _, row := range batch.Rows {
			key := batch.Keys.EncodedKey(int(row))
			if w.job.Plan.Stitches() && !strings.HasPrefix(key, expr.DevicePrefix) {
				continue // an event with no device may be in any partition
			}
			if int64(row) >= done || !yield(key) {
				return
			}
		}
	}
}

// KeyText returns an encoded key of a stage as a result's Kafka key shows it. Stages are numbered from 0.
func (j *Job) KeyText(stage int, encodedKey string) string {
	layout := groupkey.Layout(len(j.stage(stage).Keys))
	return groupkey.Shown(layout.AppendText(nil, encodedKey))
}
