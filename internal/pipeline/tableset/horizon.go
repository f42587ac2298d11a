package tableset

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// A table's horizon is a time before which no event is expected. It comes from all partitions of the group, since any
// of them may come to this replica.

const (
	// stragglerMargin is for the events that are behind the watermark and yet not late, as in a long session or in a
	// query with no window.
	stragglerMargin = time.Hour
	// quietMargin is how far behind the others the next event of a partition with nothing to read may be. It is the
	// longest outage that results wait for. With no such bound, one dead partition would keep every version for ever.
	quietMargin = 24 * time.Hour

	// sampledRecords is how many of a partition's next records stand in for a watermark that it does not have yet.
	sampledRecords = 256
	askTimeout     = 5 * time.Second
)

// Progress has the Position of each task that has begun, of the input or of a shuffle.
type Progress map[record.Partition]Position

// Position is how far a task has got.
type Position struct {
	Offset    int64 // the next to read
	Watermark int64 // or operator.NoWatermark
	Held      int   // the windows and rows whose results are still to come
}

// horizonFinder finds the horizon for the goroutine that reads the tables.
type horizonFinder struct {
	pipe    *pipeline.Pipeline
	options Options
	// sampled has the earliest time among the next events of some partitions. It is nil once events are being read,
	// since every partition then gets a watermark soon.
	sampled map[record.Partition]int64
}

func newHorizonFinder(pipe *pipeline.Pipeline, options Options) *horizonFinder {
	return &horizonFinder{pipe: pipe, options: options, sampled: map[record.Partition]int64{}}
}

func (h *horizonFinder) stopSampling() { h.sampled = nil }

// find returns the horizon, unless a partition has events of which nothing is known, or the brokers do not answer.
// A group that has had no event at all has none either, unless it must guess. It then expects live events.
func (h *horizonFinder) find(ctx context.Context, mustGuess bool) (micros int64, known bool) {
	var (
		progress Progress
		ends     broker.Offsets
	)
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	err := retry.Do(asking, func() (err error) {
		progress, ends, err = h.ask(asking)
		return err
	}, nil)
	if err != nil {
		if ctx.Err() == nil {
			h.options.Warnings.Warn("cannot see how far the input is read, so tables keep their old versions", "error", err)
		}
		return 0, false
	}

	var tasks []taskTime
	resultsLookUp := h.pipe.Job.Plan.LooksUpAfterInput()
	for partition, position := range progress {
		end, isInput := ends[partition]
		hasUnread := isInput && position.Offset < end
		owesLookups := resultsLookUp && (!isInput || position.Held > 0)
		task := taskTime{watermark: position.Watermark, isQuiet: !hasUnread && !owesLookups}
		if hasUnread && task.watermark == operator.NoWatermark {
			task.watermark = h.sample(ctx, partition, position.Offset, end)
		}
		if isInput || resultsLookUp && task.watermark != operator.NoWatermark {
			tasks = append(tasks, task)
		}
	}

	knowsOfEvents := func(task taskTime) bool { return !task.isQuiet || task.watermark != operator.NoWatermark }
	if mustGuess && !slices.ContainsFunc(tasks, knowsOfEvents) {
		horizon := time.Now().Add(-margin(&h.pipe.Job))
		h.options.Warnings.Warn("the tables' old versions do not fit in memory, and no event has come yet; "+
			"those that live events do not need are dropped", "ended_before", horizon.UTC().Format(time.RFC3339))
		return horizon.UnixMicro(), true
	}
	return horizonOf(tasks, margin(&h.pipe.Job))
}

// ask returns a Position for every input partition and for the other tasks that have begun, and the input's ends.
func (h *horizonFinder) ask(ctx context.Context) (Progress, broker.Offsets, error) {
	progress, err := h.options.Progress(ctx)
	if err != nil {
		return nil, nil, err
	}
	admin := h.options.Admin
	ends, err := admin.EndOffsets(ctx, h.pipe.InputTopics...)
	if err != nil {
		return nil, nil, err
	}

	// A partition that is added to a group is read from its first record, whatever START says.
	var starts broker.Offsets
	if len(progress) == 0 {
		starts, err = h.pipe.Start.Offsets(ctx, admin, h.pipe.InputTopics)
	} else {
		starts, err = admin.StartOffsets(ctx, h.pipe.InputTopics...)
	}
	all := Progress{}
	for partition := range ends {
		all[partition] = Position{Offset: starts[partition], Watermark: operator.NoWatermark}
	}
	for partition, position := range progress {
		position.Offset = max(position.Offset, starts[partition])
		all[partition] = position
	}
	return all, ends, err
}

// sample returns the earliest time among a partition's next events, or operator.NoWatermark if it cannot tell.
func (h *horizonFinder) sample(ctx context.Context, partition record.Partition, from, to int64) int64 {
	if h.sampled == nil {
		return operator.NoWatermark
	}
	if earliest, isSampled := h.sampled[partition]; isSampled {
		return earliest
	}

	worker := engine.NewWorker(onlyTimes(h.pipe.Job))
	var times []int64
	left := sampledRecords
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	err := h.options.Admin.Scan(ctx, partition, from, to, func(records []record.Record) bool {
		records = records[:min(len(records), left)]
		for i := range records {
			if newest := h.timeOf(ctx, worker, partition, records[i:i+1]); newest != operator.NoWatermark {
				times = append(times, newest)
			}
		}
		left -= len(records)
		return left > 0
	})
	h.sampled[partition] = operator.NoWatermark
	if err == nil && ctx.Err() == nil && len(times) > 0 {
		h.sampled[partition] = slices.Min(times)
	}
	return h.sampled[partition]
}

// timeOf returns the highest time among one record's events. It waits for the record's schema until ctx ends.
func (h *horizonFinder) timeOf(
	ctx context.Context, worker *engine.Worker, from record.Partition, one []record.Record,
) int64 {
	const schemaPoll = 10 * time.Millisecond
	for !worker.Prepare(from, one, time.Now()) {
		if !retry.Sleep(ctx, schemaPoll) {
			return operator.NoWatermark
		}
	}
	return worker.NewestTime()
}

// onlyTimes returns a job that reads the events' times, and looks nothing up.
func onlyTimes(job engine.Job) *engine.Job {
	full := job.Plan
	job.Plan = &plan.Plan{
		Fields:  full.Fields,
		Unnests: full.Unnests,
		Inputs:  full.Inputs,
		Time:    full.Time,
		Stages:  []plan.Stage{{Kind: plan.Passing, Time: full.Stages[0].Time}},
	}
	return &job
}

// taskTime is how far one task has taken its time.
type taskTime struct {
	watermark int64 // or operator.NoWatermark
	isQuiet   bool  // the task will look nothing up until its partition gets more records
}

// horizonOf returns the lowest time that any of the tasks may yet look up, less a margin.
func horizonOf(tasks []taskTime, margin time.Duration) (micros int64, known bool) {
	highest := int64(operator.NoWatermark)
	for _, task := range tasks {
		highest = max(highest, task.watermark)
	}
	if highest == operator.NoWatermark {
		return 0, false
	}

	lowest := int64(math.MaxInt64)
	for _, task := range tasks {
		switch {
		case task.isQuiet:
			lowest = min(lowest, max(task.watermark, highest-quietMargin.Microseconds()))
		case task.watermark == operator.NoWatermark:
			return 0, false
		default:
			lowest = min(lowest, task.watermark)
		}
	}
	return lowest - margin.Microseconds(), true
}

// margin returns how far behind a watermark a job takes events in.
func margin(job *engine.Job) time.Duration {
	const longest = 100 * 365 * 24 * time.Hour // so that the sum cannot overflow
	margin := stragglerMargin + min(job.Lateness, longest)
	for _, stage := range job.Plan.Stages {
		reach := max(stage.Session.Reach(), stage.Fixed.Longest(), stage.Stitch.Lookback)
		margin = min(margin, longest) + min(reach, longest)
	}
	return margin
}
