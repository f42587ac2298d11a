package preview

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
)

// enqueue gives fetched records to their partitions.
func (v *preview) enqueue(all []consume.Fetched) error {
	now := time.Now()
	for _, f := range all {
		switch {
		case errors.Is(f.Err, kerr.OffsetOutOfRange):
			return fmt.Errorf("%s no longer has the records that come next; start again", f.Partition)
		case retry.IsFatal(f.Err):
			return f.Err
		case f.Err != nil:
			v.warnings.Warn("cannot read the input; trying again", "error", f.Err)
		}
		if len(f.Records) == 0 {
			continue
		}
		p := v.partitions[slices.IndexFunc(v.partitions, func(p *partition) bool { return p.Partition == f.Partition })]
		if f.TopicID != p.topicID && f.TopicID != [16]byte{} {
			return p.recreated()
		}
		p.queue.Push(f.Records)
		p.idleness.Arrived(now)
		p.idle, p.arrived, v.report.firstRecord = false, now, cmp.Or(v.report.firstRecord, now)
	}
	return nil
}

// process does a batch of each partition's work, and all of the receiver's that comes of it.
func (v *preview) process() (err error) {
	for _, p := range v.partitions {
		if err == nil && p.hasWork() && !v.atLimit() {
			err = v.step(p)
		}
	}
	return cmp.Or(err, v.receive())
}

// step does one batch of a partition's work.
func (v *preview) step(p *partition) (err error) {
	var progress engine.Progress
	p.queue.Peek(&v.batch, engine.BatchRecords)
	if p.state != nil {
		progress = v.worker.Process(p.state, p.Partition, v.batch.Records, time.Now(), v)
	} else {
		progress = v.worker.Send(p.sender, p.Partition, v.batch.Records, time.Now(), v)
	}
	if why := progress.Failed; why != nil {
		why.Detail = terminal.Printable(why.Detail)
		err = why.Stop(origin(p.Partition, &v.batch.Records[progress.Records]))
	}
	p.waiting = progress.Waiting != nil
	if p.waiting {
		v.warnings.Waiting(progress.Waiting, origin(p.Partition, &v.batch.Records[0]))
	}
	p.queue.Pop(&v.batch, progress.Records)
	v.counts.Add(progress.Counts)
	if p.sender != nil {
		p.lead.Note(p.clock.Time().Watermark, progress.Rows)
	}
	return err
}

// receive takes all that has been sent through the stages after the shuffle.
func (v *preview) receive() error {
	if v.shuffle == nil {
		return nil
	}
	v.shuffle.pack()
	for v.shuffle.hasWork() && !v.atLimit() {
		counts, err := v.shuffle.step(v.worker, v)
		if err != nil {
			return err
		}
		v.counts.Add(counts)
	}
	return nil
}

// publish prints the newest value of each key that has changed in a running aggregate,
// as the service does at each commit.
func (v *preview) publish() error {
	for _, state := range v.states {
		state.Publish()
	}
	for _, p := range v.partitions {
		for p.state != nil && p.state.Backlog() && !v.atLimit() {
			if err := v.step(p); err != nil {
				return err
			}
		}
	}
	return v.receive()
}

// Result implements engine.Sink.
func (v *preview) Result(r *engine.Result) {
	if !v.atLimit() {
		v.results++
		v.Printer.Print(r)
	}
}

// Reject implements engine.Sink.
func (v *preview) Reject(from record.Partition, record *record.Record, why record.Rejection) {
	v.warnings.Rejected(why, func() string { return origin(from, record) })
}

// Warn implements engine.Sink.
func (v *preview) Warn(from record.Partition, record *record.Record, warning record.Warning) {
	v.warnings.Warned(warning, record, func() string { return origin(from, record) })
}

func origin(p record.Partition, rec *record.Record) string {
	if rec.Offset == record.NoOffset {
		return "a subquery"
	}
	return rec.Origin(p)
}
