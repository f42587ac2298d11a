package service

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
)

// TaskState is what a task last committed.
type TaskState struct {
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Offset is nil if the group has none, and Lag also if the partition's end is not known.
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
}

// Tasks lists a group's, whatever its query. It changes nothing.
func Tasks(ctx context.Context, cfg *pipeline.Pipeline) (states []TaskState, err error) {
	s, err := connectOnce(ctx, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	defer s.close()
	all, commits, err := s.readClaims(ctx)
	if err != nil {
		return nil, err
	}
	members, err := s.admin.Members(ctx, cfg.Group)
	if err != nil {
		return nil, err
	}
	for p := range commits {
		if _, ran := all[p]; !ran {
			all[p] = claim{task: p}
		}
	}
	if len(all) == 0 {
		return nil, errNoState(cfg)
	}
	ends, _ := s.admin.EndOffsets(ctx, all.topics()...) // a topic may be gone
	for _, p := range all.tasks() {
		pointer := all[p].pointer
		state := TaskState{
			Topic: p.Topic, Partition: p.Number, Detached: pointer.Last > 0 && !standingOf(commits[p]).known, Idle: pointer.Idle,
			Held: pointer.Open, MemoryBytes: pointer.Memory, StoredBytes: pointer.BaseBytes + pointer.DeltaBytes,
		}
		if commit, has := commits[p]; has {
			state.Offset = &commit.Offset
			if end, known := ends[p]; known {
				state.Lag = new(max(0, end-commit.Offset))
			}
		}
		if pointer.Watermark != 0 {
			state.Watermark = new(time.UnixMicro(pointer.Watermark).UTC())
		}
		if i := slices.IndexFunc(members, func(m broker.GroupMember) bool { return slices.Contains(m.Partitions, p) }); i >= 0 {
			state.Member = members[i].Name
		}
		states = append(states, state)
	}
	return states, nil
}

func errNoState(cfg *pipeline.Pipeline) error {
	return fmt.Errorf("group %s has no offsets and no state: it has not run yet, or SESSIONIZER_GROUP names another", cfg.Group)
}

// Lookup yields what each task holds of a key, as of its last commit. It changes nothing.
func Lookup(ctx context.Context, cfg *pipeline.Pipeline, key string, logger *slog.Logger, yield func(record.Partition, engine.Held)) error {
	s, err := connectOnce(ctx, cfg, logger)
	if err != nil {
		return err
	}
	defer s.close()
	if err := s.checkHistory(ctx); err != nil {
		return err
	} else if len(s.claims) == 0 {
		return errNoState(cfg)
	}
	s.setShapes(func(string) int { return math.MaxInt32 })
	for number, p := range s.layout.tasks {
		if _, ran := s.claims[p]; !ran || number < len(s.layout.inputs) && !s.layout.inputsHoldState() {
			continue
		}
		t, err := s.copyOf(ctx, p, number)
		if err != nil {
			return fmt.Errorf("reading the state of %s: %w", p, err)
		}
		for _, held := range t.state.Inspect(key) {
			yield(p, held)
		}
	}
	return nil
}

func (s *setup) copyOf(ctx context.Context, p record.Partition, number int) (t *runningTask, err error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	err = s.withCommit(ctx, p, func(commit broker.Commit) error {
		t = s.newTask(p, number)
		pointer, _, err := s.findPointer(ctx, p, commit)
		if err == nil && pointer.Last > 0 {
			_, err = s.open(ctx, t, pointer, false)
		}
		return err
	})
	return t, err
}
