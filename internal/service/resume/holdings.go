package resume

import (
	"context"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// holding describes something that would be lost with a task's state. It is empty if there is nothing.
type holding struct {
	text string
	// outlivesFlush means that only STATE_TTL or a reset gets rid of it.
	outlivesFlush bool
}

func (h holding) isNothing() bool { return h.text == "" }

// heldByTasks returns what the last commits of some tasks say that they hold.
func (p *planner) heldByTasks(partitions []record.Partition) holding {
	var (
		open, keys              int
		hasBacklog, isUncounted bool
	)
	for _, partition := range partitions {
		pointer := p.claims[partition]
		open += pointer.Open
		keys += pointer.Keys
		hasBacklog = hasBacklog || pointer.Backlog
		isUncounted = isUncounted || hasUncounted(pointer)
	}

	switch {
	case keys > 0:
		return holding{text: fmt.Sprintf("the state of %d keys that no window bounds", keys), outlivesFlush: true}
	case isUncounted && keepsKeys(p.stored.Plan):
		return holding{text: "the state of keys that no window bounds", outlivesFlush: true}
	case open > 0:
		return holding{text: fmt.Sprintf("%d open windows and waiting rows", open)}
	case hasBacklog:
		return holding{text: "results that have yet to come out"}
	}
	return holding{}
}

// hasUncounted reports whether a task may have keys and event ids that its pointer does not count, as release 6763c9c
// did not. A missing watermark proves nothing, since a receiver takes events before it has heard from every source.
func hasUncounted(pointer statestore.Pointer) bool {
	return pointer.PipelineID.IsOfFirstRelease() && !onlyRoutes(pointer.Status)
}

// keepsKeys reports whether a stage of a query has state that no window bounds.
func keepsKeys(query plan.Identity) bool {
	return slices.ContainsFunc(query.Stages, func(stage plan.StageIdentity) bool {
		return stage.Kind != plan.Passing && stage.Window.Kind == plan.NoWindow
	})
}

// heldByGroup returns the first thing that it finds the group to hold. No transaction may hold the group's offsets.
func (p *planner) heldByGroup(ctx context.Context) (holding, error) {
	tasks := p.claims.Partitions()
	if held := p.heldByTasks(tasks); !held.isNothing() {
		return held, nil
	}
	if err := p.readPasts(ctx, tasks); err != nil {
		return holding{}, err
	}
	for _, partition := range tasks {
		if p.pasts[partition].remnant.Cursor.Events > 0 {
			return holding{text: "a record of " + partition.String() + " that is half read"}, nil
		}
	}

	_, shuffles := p.policy.splitTopics(p.stored.Topics)
	for _, shuffle := range shuffles {
		if held, err := p.heldInShuffle(ctx, shuffle); err != nil || !held.isNothing() {
			return held, err
		}
	}
	return holding{}, nil
}

// heldInShuffle looks for records that their receivers have yet to read.
func (p *planner) heldInShuffle(ctx context.Context, shuffle record.Topic) (holding, error) {
	current, err := p.describe(ctx, shuffle.Name)
	if err != nil {
		return holding{}, err
	}
	if current.Partitions < shuffle.Partitions || record.Recreated(shuffle.ID, current.ID) {
		return holding{}, Stopf("topic %s has been deleted", shuffle.Name)
	}

	for _, partition := range shuffle.AllPartitions() {
		start, end, err := p.kafka.Bounds(ctx, partition)
		if err != nil {
			return holding{}, err
		}
		_, found, err := p.kafka.First(ctx, partition, max(start, p.pasts[partition].offset), end)
		if err != nil {
			return holding{}, err
		}
		if found {
			return holding{text: "rows in " + partition.String() + " that have yet to be read"}, nil
		}
	}
	return holding{}, nil
}
