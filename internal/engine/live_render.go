package engine

import (
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A batch of live values has at most so many keys, and about so many bytes of text.
const (
	liveBatchKeys  = 256
	liveBatchBytes = 256 << 10
)

// liveKeyOverhead is about the memory that a key takes on its way to Redis, besides its text and its value.
const liveKeyOverhead = 96

// LiveSink takes a key, written as a result's Kafka key, and its live value. The value is empty if the key has none.
// Both are valid only during the call.
type LiveSink func(key, object []byte)

// LiveRenderer turns the keys of LiveKeys into their live values. It holds only buffers, so it serves any State of its
// job. It changes no result, pane or checkpoint.
type LiveRenderer struct {
	last    *stageRunner
	results *resultWriter
	nullKey string // the encoded key of one NULL part

	rows    []int // for each key of the current batch, its row in the stage's output, or noRow
	keyText []byte
	object  []byte
}

const noRow = -1

// NewLiveRenderer returns a LiveRenderer for a job that HasLiveValues.
func NewLiveRenderer(job *Job) *LiveRenderer {
	worker := NewWorker(job)
	return &LiveRenderer{
		last:    worker.stages[job.lastStage()],
		results: worker.results,
		nullKey: encodeKey(value.Null),
	}
}

// RenderChanged gives the sink the keys that have changed, until they take about maxBytes, and returns their bytes.
// The other keys wait for the next call. Call it right after a checkpoint, whose state the values then show.
func (r *LiveRenderer) RenderChanged(keys *LiveKeys, maxBytes int, sink LiveSink) (bytes int) {
	return r.render(keys, &keys.changed, maxBytes, sink)
}

// RenderSwept is RenderChanged for the keys that the rewrite has reached.
func (r *LiveRenderer) RenderSwept(keys *LiveKeys, maxBytes int, sink LiveSink) (bytes int) {
	return r.render(keys, &keys.swept, maxBytes, sink)
}

func (r *LiveRenderer) render(keys *LiveKeys, queue *keyQueue, maxBytes int, sink LiveSink) (bytes int) {
	done := 0
	for done < len(queue.keys) && bytes < maxBytes {
		affordable := 1 + (maxBytes-bytes)/keys.valueBytes
		batch := queue.keys[done:min(len(queue.keys), done+min(affordable, liveBatchKeys))]
		batch = batch[:r.show(keys, batch)]
		bytes += r.encode(batch, sink)
		done += len(batch)
		keys.valueBytes = 1 + bytes/done
	}
	queue.drop(done)
	return bytes
}

// show fills the stage's output with the newest open windows of the first keys, and returns the number of those keys.
func (r *LiveRenderer) show(keys *LiveKeys, batch []string) (shown int) {
	state := keys.state
	output := r.last.output
	output.Reset()
	r.rows = r.rows[:0]
	if prefetcher, prefetches := state.lastOperator().(operator.KeyPrefetcher); prefetches {
		for _, key := range batch {
			prefetcher.PrefetchKey(key)
		}
	}
	for _, key := range batch {
		if keys.layout == 1 && (key == r.nullKey || key == format.Null) {
			r.rows = append(r.rows, r.showNull(state))
		} else {
			r.rows = append(r.rows, r.showKey(state, key))
		}
		if textSize(output.Results) >= liveBatchBytes {
			break
		}
	}
	state.renumberingOf(state.To - 1).apply(output)
	return len(r.rows)
}

// showKey adds a key's newest open window to the stage's output, and returns its row, or noRow.
func (r *LiveRenderer) showKey(state *State, encodedKey string) (row int) {
	row, found := operator.ShowNewest(state.lastOperator(), encodedKey, r.last.output)
	if !found {
		return noRow
	}
	return row
}

// showNull is showKey for the key NULL and the text null together, since both are written alike.
func (r *LiveRenderer) showNull(state *State) (row int) {
	ofNull := r.showKey(state, r.nullKey)
	ofText := r.showKey(state, format.Null)
	ends := &r.last.output.Results[plan.EndColumn]
	if ofText == noRow || ofNull != noRow && ends.Bits(ofNull) >= ends.Bits(ofText) {
		return ofNull
	}
	return ofText
}

func textSize(columns []column.Column) (bytes int) {
	for i := range columns {
		bytes += columns[i].TextSize()
	}
	return bytes
}

// encode gives the sink the keys that show has dealt with, and returns the bytes of the keys and values. A window that
// HAVING removes, or for which a function fails, would have no early pane, so it gives no value.
func (r *LiveRenderer) encode(batch []string, sink LiveSink) (bytes int) {
	w := r.results
	var first, end int // the rows of the stage's output that are computed
	for i, key := range batch {
		row := r.rows[i]
		if row >= end {
			w.compute(r.last, row)
			w.outcomes.takeWarnings(len(w.outcomes.byRow)) // the window's real panes report them
			first = row
			end = row + len(w.outcomes.byRow)
		}

		r.object = r.object[:0]
		if row != noRow && w.outcomes.byRow[row-first] == Applied {
			r.encodeRow(row - first)
		}
		r.keyText = r.keyText[:0]
		if w.keyLayout > 0 {
			r.keyText = w.keyLayout.AppendText(r.keyText, key)
		}
		sink(r.keyText, r.object)
		bytes += liveKeyOverhead + len(r.keyText) + len(r.object)
	}
	return bytes
}

// encodeRow writes a computed row as the first early pane of its window.
func (r *LiveRenderer) encodeRow(row int) {
	w := r.results
	w.stampAggregate(row)
	w.results.Add(row, &w.stamp)
	if w.stamp.HasWindow { // a running aggregate has no _pane
		w.results.AddPane(format.Pane{Timing: string(operator.EarlyPane)})
	}
	r.object = json.AppendResult(r.object, w.results, 0)
	w.results.Reset()
}
