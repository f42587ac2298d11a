package replay

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/tools/replay/spool"
)

// heldOutputBytes is how much of the results, and of the dead letters, a trial holds without a temporary file.
const heldOutputBytes = 1 << 20

// errNeedsSorting ends a trial.
var errNeedsSorting = errors.New("the events must be sorted")

// runFiles gives the results of the inputs' events in order of time, in the cheapest of two ways.
//
// It first makes a trial: it replays the files as a stream, and holds back all output. If the events are in order to
// the end, that output is the answer. At the first event that is not, the trial is thrown away and the events are
// sorted. Most files that are out of order show it in their first chunk.
func runFiles(job *engine.Job, inputs []Input, options Options) (Summary, error) {
	fixed := *job
	fixed.AdaptiveDelay = false // events in order have no disorder to follow
	fixed.InOrder = true

	var summary Summary
	err := errNeedsSorting
	// Holding results back costs more than sorting does where each event gives one, and they outweigh its row.
	if !job.AnnotatesEveryRow() {
		summary, err = runTrial(&fixed, inputs, options)
	}
	if errors.Is(err, errNeedsSorting) {
		summary, err = newReplay(&fixed, options, Reading).run(inputs)
	}

	if ofSpool, ok := errors.AsType[*spool.Error](err); ok {
		err = fmt.Errorf("%w; replay needs that to put the events in order of time. Set TMPDIR to a folder with room, "+
			"or set SESSIONIZER_WATERMARK_DELAY to read the files as a stream", ofSpool)
	}
	return summary, err
}

// runTrial writes nothing if it returns errNeedsSorting. After any other error it writes no results, since an unread
// event could change them, but it does report the bad records so far.
func runTrial(job *engine.Job, inputs []Input, options Options) (Summary, error) {
	results := spool.New(heldOutputBytes)
	defer results.Close()
	deadLetters := spool.New(heldOutputBytes)
	defer deadLetters.Close()
	log, releaseLog := options.Log.Hold()

	held := options
	held.Results = results
	held.Log = log
	if options.DeadLetters != nil {
		held.DeadLetters = deadLetters
	}
	summary, err := newReplay(job, held, Trying).run(inputs)
	if errors.Is(err, errNeedsSorting) {
		return Summary{}, err
	}

	releaseLog()
	if options.DeadLetters != nil {
		if _, writeErr := deadLetters.WriteTo(options.DeadLetters); writeErr != nil {
			err = cmp.Or(err, fmt.Errorf("writing dead letters: %w", writeErr))
		}
	}
	if err != nil {
		summary.Results = 0
		return summary, err
	}

	summary.Phase = Writing
	if options.Progress != nil {
		options.Progress(summary)
	}
	if _, err := results.WriteTo(options.Results); err != nil {
		return summary, fmt.Errorf("writing results: %w", err)
	}
	return summary, nil
}
