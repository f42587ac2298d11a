package operator

import "time"

// Delay runs an operator that has no lateness on the watermark less a lateness.
// The operator then takes the same events as it would with that lateness, and
// emits each window once, when the window expires.
func Delay(inner Operator, lateness time.Duration) Operator {
	if lateness == 0 {
		return inner
	}
	delay := lateness.Microseconds()
	return &delayed{
		TimeTracker:  &delayedTime{TimeTracker: inner, delay: delay},
		Processor:    &delayedProcessor{Processor: inner, delay: delay},
		Checkpointer: inner,
		Restorer:     inner,
		Inspector:    inner,
	}
}

// delayed translates the times of an operator. Checkpoints and inspection pass through.
type delayed struct {
	TimeTracker
	Processor
	Checkpointer
	Restorer
	Inspector
}

// Undelayed returns the Processor that Delay was given, or op itself if Delay has not wrapped it.
func Undelayed(op Processor) Processor {
	if wrapper, isDelayed := op.(*delayed); isDelayed {
		return wrapper.Processor.(*delayedProcessor).Processor
	}
	return op
}

// delayedTime keeps the inner watermark behind the caller's watermark.
type delayedTime struct {
	TimeTracker
	delay int64 // in microseconds
}

func (d *delayedTime) Watermark() int64 { return Shift(d.TimeTracker.Watermark(), d.delay) }

func (d *delayedTime) Due() int64 { return Postpone(d.TimeTracker.Due(), d.delay) }

func (d *delayedTime) Horizon() Horizon { return d.TimeTracker.Horizon().Shift(d.delay) }

func (d *delayedTime) Raise(watermark int64) { d.TimeTracker.Raise(Shift(watermark, -d.delay)) }

// delayedProcessor lowers the watermarks of each batch, and reports late events in the caller's time.
type delayedProcessor struct {
	Processor
	delay int64 // in microseconds

	// The delayed copy of the batch is kept here so that Apply does not allocate.
	events     Events
	watermarks []int64
}

func (d *delayedProcessor) Apply(in *Events, out *Output) int {
	d.watermarks = d.watermarks[:0]
	for _, watermark := range in.Watermarks {
		d.watermarks = append(d.watermarks, Shift(watermark, -d.delay))
	}
	d.events = *in
	d.events.Watermarks = d.watermarks

	rows := d.Processor.Apply(&d.events, out)

	for i := range out.Late {
		out.Late[i].Since += d.delay
		out.Late[i].Watermark += d.delay
	}
	return rows
}
