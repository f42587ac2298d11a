package admin

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/task"
)

// TaskState is what a task last committed.
type TaskState struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Offset is nil if the group has none. Lag is nil then, and also if the partition's end is not known.
	Offset *int64 `json:"offset"`
	Lag    *int64 `json:"lag"`
	// Detached means that the task has state, which its offset no longer names.
	Detached    bool       `json:"detached"`
	Watermark   *time.Time `json:"watermark"`
	Idle        bool       `json:"idle"`
	Held        int        `json:"held"` // windows and waiting rows
	MemoryBytes int64      `json:"memory_bytes"`
	StoredBytes int64      `json:"stored_bytes"`
	Member      string     `json:"member"`
	// RescalingTo is 0 unless a rescale to so many partitions has begun and not ended.
	RescalingTo int32 `json:"rescaling_to,omitempty"`
}

// Tasks lists a group's tasks, whatever the query is now. It changes nothing.
func Tasks(ctx context.Context, pipe *pipeline.Pipeline) (states []TaskState, err error) {
	servers, err := connectNow(ctx, pipe, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer servers.Close()
	if _, err := servers.Kafka.Verify(ctx, broker.ToInspect()); err != nil {
		return nil, err
	}
	pointers, commits, err := resume.ReadClaims(ctx, servers.Kafka, pipe)
	if err != nil {
		return nil, err
	}
	members, err := servers.Kafka.Members(ctx, pipe.Group)
	if err != nil {
		return nil, err
	}

	for partition := range commits {
		if _, claimed := pointers[partition]; !claimed { // something else has set its offset
			pointers[partition] = statestore.Pointer{}
		}
	}
	if len(pointers) == 0 {
		return nil, errNoState(pipe.Group)
	}

	ends, _ := servers.Kafka.EndOffsets(ctx, pointers.Topics()...) // a topic may be gone
	for _, partition := range pointers.Partitions() {
		state := describeTask(partition, pointers[partition], commits, ends)
		state.Member = ownerOf(partition, members)
		states = append(states, state)
	}
	return states, nil
}

func describeTask(
	partition record.Partition, pointer statestore.Pointer, commits broker.Commits, ends broker.Offsets,
) TaskState {
	commit, hasOffset := commits[partition]
	state := TaskState{
		Topic:       partition.Topic,
		Partition:   partition.Number,
		Detached:    pointer.Last > 0 && !resume.TaskCommit(commit).HasStatus,
		Idle:        pointer.Idle,
		Held:        pointer.Open,
		MemoryBytes: pointer.Memory,
		StoredBytes: pointer.BaseBytes + pointer.DeltaBytes,
	}
	if pointer.Seal != nil {
		state.RescalingTo = pointer.Seal.Partitions
	}
	if hasOffset {
		state.Offset = &commit.Offset
		if end, known := ends[partition]; known {
			state.Lag = new(max(0, end-commit.Offset))
		}
	}
	if pointer.Watermark != 0 {
		state.Watermark = new(time.UnixMicro(pointer.Watermark).UTC())
	}
	return state
}

// ownerOf returns the name of the member that has a partition, or the empty string.
func ownerOf(partition record.Partition, members []broker.GroupMember) string {
	for _, member := range members {
		if slices.Contains(member.Partitions, partition) {
			return member.Name
		}
	}
	return ""
}

func errNoState(group string) error {
	return fmt.Errorf(
		"group %s has no offsets and no state: it has not run yet, or SESSIONIZER_GROUP names another", group)
}

// Lookup yields what each task holds of a key, as of its last commit. It changes nothing.
func Lookup(
	ctx context.Context, pipe *pipeline.Pipeline, key string, logger *slog.Logger,
	yield func(record.Partition, engine.KeyState),
) error {
	servers, err := connectNow(ctx, pipe, logger)
	if err != nil {
		return err
	}
	defer servers.Close()
	if _, err := servers.Kafka.Verify(ctx, broker.ToRestore()); err != nil {
		return err
	}
	topology, err := servers.ReadHistory(ctx)
	if err != nil {
		return err
	}
	if len(topology.Claims) == 0 {
		return errNoState(pipe.Group)
	}
	if err := servers.loadForResults(ctx); err != nil {
		return err
	}

	layout := topology.Layout
	noLimit := func(string) int { return math.MaxInt32 } // nothing is sent
	restorer := resume.NewRestorer(
		&task.Config{Job: &pipe.Job, Layout: layout, Shapes: layout.Shapes(&pipe.Job, noLimit)},
		resume.Loader{Policy: servers.Policy(topology), Kafka: servers.Kafka, Store: servers.Store, Logger: logger},
	)
	for _, partition := range layout.Stateful() {
		if !topology.Claims.Has(partition) {
			continue
		}
		loading, cancel := context.WithTimeout(ctx, StartTimeout)
		t, err := restorer.Copy(loading, partition)
		cancel()
		if err != nil {
			return fmt.Errorf("reading the state of %s: %w", partition, err)
		}
		for _, held := range t.State().Inspect(key) {
			yield(partition, held)
		}
	}
	return nil
}
