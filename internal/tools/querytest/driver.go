package querytest

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/task"
)

// driver runs a job as one task that reads one partition, and stores nothing.
type driver struct {
	job       *engine.Job
	now       time.Time
	sink      engine.Sink
	partition record.Partition
	tasks     *task.Set
	task      *task.Task

	workers    map[format.Input]*task.Worker // for each format that has been sent
	seenFields []*decode.SeenFields          // of the workers

	newest int64 // the highest time of a sound event, or operator.NoWatermark
}

func newDriver(job *engine.Job, topic string, now time.Time, sink engine.Sink) *driver {
	partition := record.Partition{Topic: topic}
	config := &task.Config{Job: job, Layout: task.Layout{Inputs: []record.Partition{partition}}}
	d := &driver{
		job:       job,
		now:       now,
		sink:      sink,
		partition: partition,
		tasks:     task.NewSet(config),
		task:      task.New(config, partition),
		workers:   map[format.Input]*task.Worker{},
		newest:    operator.NoWatermark,
	}
	d.task.Begin(0, new(d.task.Status()))
	d.tasks.Add(d.task)
	d.tasks.Ready(now) // this starts the interval of early panes
	return d
}

// worker returns a worker that decodes a format, but any key that is not text as JSON. It never asks
// a schema registry.
func (d *driver) worker(input format.Input) *task.Worker {
	input.Value.Registry = nil
	if input.Key.HasFields() {
		input.Key = format.Encoding{Format: format.JSON}
	}
	if d.workers[input] == nil {
		job := *d.job
		job.Input = input
		d.workers[input] = task.NewWorker(&job)
		d.seenFields = append(d.seenFields, d.workers[input].SeenFields())
	}
	return d.workers[input]
}

// send processes records, whose offsets go on from the last. Like settle and flush, it returns its last step, which
// tells if BAD_DATA=fail has stopped the task.
func (d *driver) send(records []record.Record, input format.Input) task.StepResult {
	d.tasks.Push(d.partition, &record.Slice{Records: records}, d.now)
	return d.stepUntilDone(d.worker(input))
}

func (d *driver) stepUntilDone(worker *task.Worker) (last task.StepResult) {
	for d.tasks.HasWork() {
		last = worker.Step(d.task, d.now, d.sink)
		if last.Counts.Total() > 0 {
			d.newest = max(d.newest, worker.Engine().NewestTime())
		}
	}
	return last
}

// settle brings out all that is due, as if EARLY_INTERVAL had passed and the service had committed.
func (d *driver) settle() task.StepResult {
	worker := d.worker(d.writtenInput())
	if last := d.stepUntilDone(worker); last.Rejection != nil {
		return last
	}
	d.tasks.Ready(d.now.Add(d.job.EarlyInterval))
	d.tasks.Publish()
	return d.stepUntilDone(worker)
}

func (d *driver) watermark() int64 { return d.task.Time().Watermark }

// advance moves the watermark as later events would. Call settle after it.
func (d *driver) advance(to int64) {
	d.task.Raise(exchange.Time{Watermark: to, EventWatermark: to})
}

// flush closes every window, as --until-end --flush does. Events may follow, as they may in the service's next run.
func (d *driver) flush() task.StepResult {
	d.tasks.StopAt(map[record.Partition]int64{d.partition: d.task.Position()}, true)
	defer d.tasks.StopAt(nil, false)

	for {
		d.tasks.Ready(d.now)
		if !d.tasks.HasWork() {
			return task.StepResult{}
		}
		if last := d.stepUntilDone(d.worker(d.writtenInput())); last.Rejection != nil {
			return last
		}
	}
}

// waiting returns how many windows and rows wait for the watermark.
func (d *driver) waiting() int {
	size := d.task.Stats().Size
	return size.Open + size.Waiting
}

// writtenInput returns the format of the events that a script spells out. It is the configured one, but with JSON in
// the place of anything binary.
func (d *driver) writtenInput() format.Input {
	input := d.job.Input
	if f := input.Value.Format; f.NeedsSchema() || f == format.JSONSchema {
		input.Value = format.Encoding{Format: format.JSON}
	}
	return input
}
