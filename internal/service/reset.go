package service

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// Resetting says how a group is to start afresh.
type Resetting struct {
	From *config.Start // nil leaves that to START
	Out  io.Writer
	// Confirm is called once Out has been told what will be deleted. An error ends the reset.
	Confirm func() error
}

// remains is what a group has left behind.
type remains struct {
	claims  claims
	commits broker.Commits
	topics  []string // the shuffles, then the journal
	keys    []string
}

// Reset deletes a group's offsets and state. One that is cut short leaves a group
// that the service refuses, and can be repeated.
func Reset(ctx context.Context, cfg *pipeline.Pipeline, how Resetting) error {
	s, err := connectOnce(ctx, cfg, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer s.close()
	r, err := s.findRemains(ctx)
	if err != nil {
		return err
	}
	offsets, err := s.freshOffsets(ctx, how.From)
	if err != nil {
		return err
	}
	if len(r.commits)+len(r.topics)+len(r.keys)+len(offsets) == 0 {
		_, err = fmt.Fprintf(how.Out, "Group %s has no offsets and no state, so there is nothing to delete.\n", cfg.Group)
		return err
	}
	if _, err := io.WriteString(how.Out, s.describeReset(r, offsets)); err != nil {
		return err
	}
	if err := how.Confirm(); err != nil {
		return err
	}
	// The coordinator refuses this if a member has joined meanwhile. From here on one
	// that starts is stopped by the journal, which therefore goes last.
	if err := s.admin.DeleteGroup(ctx, cfg.Group); err != nil {
		return fmt.Errorf("nothing was deleted: %w", err)
	}
	if err := s.deleteRemains(ctx, r.topics, offsets); err != nil {
		return fmt.Errorf("the reset is not complete, so run it again: %w", err)
	}
	_, err = fmt.Fprintf(how.Out, "Group %s has been reset.\n", cfg.Group)
	return err
}

func (s *setup) findRemains(ctx context.Context) (r remains, err error) {
	members, err := s.admin.Members(ctx, s.cfg.Group)
	if err != nil {
		return r, err
	}
	if len(members) > 0 {
		var names []string
		for _, m := range members {
			names = append(names, m.Name)
		}
		return r, fmt.Errorf("group %s is running, with %q. Stop every replica first; one that was killed leaves the group after %s",
			s.cfg.Group, strings.Join(names, ", "), consume.SessionTimeout)
	}
	r.claims, r.commits, err = s.readClaims(ctx)
	if err != nil {
		return r, err
	}
	r.topics, err = s.findInternalTopics(ctx, r.claims)
	if err != nil {
		return r, err
	}
	r.keys, err = s.redis.Keys(ctx, statestore.KeyPrefix(s.cfg.Group))
	if err != nil {
		return r, fmt.Errorf("listing the group's keys: %w", err)
	}
	return r, nil
}

// findInternalTopics leaves out a topic that only has a shuffle's name. readClaims has vouched for the journal.
func (s *setup) findInternalTopics(ctx context.Context, ran claims) (internal []string, err error) {
	topics, err := s.admin.Topics(ctx)
	if err != nil {
		return nil, err
	}
	for _, name := range topics {
		if !s.isShuffleName(name) {
			continue
		}
		configs, err := s.admin.Configs(ctx, name)
		if err != nil {
			return nil, err
		}
		if slices.Contains(ran.topics(), name) || configs["max.message.bytes"] == strconv.Itoa(largeMessage) && checkNeeds(name, configs) == nil {
			internal = append(internal, name)
		}
	}
	if slices.Contains(topics, s.cfg.JournalTopic()) {
		internal = append(internal, s.cfg.JournalTopic())
	}
	return internal, nil
}

func (s *setup) freshOffsets(ctx context.Context, from *config.Start) (broker.Offsets, error) {
	offsets := broker.Offsets{}
	for i := 0; from != nil && i < len(s.cfg.InputTopics); i++ {
		topic, err := s.admin.DescribeInput(ctx, s.cfg.InputTopics[i])
		for number := int32(0); err == nil && number < topic.Partitions; number++ {
			p := record.Partition{Topic: topic.Name, Number: number}
			offsets[p], err = s.startOffset(ctx, p, *from)
		}
		if err != nil {
			return nil, err
		}
	}
	return offsets, nil
}

func (s *setup) describeReset(r remains, offsets broker.Offsets) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Resetting group %s deletes:\n", s.cfg.Group)
	partitions := map[string]int{}
	for p := range r.commits {
		partitions[p.Topic]++
	}
	for _, topic := range slices.Sorted(maps.Keys(partitions)) {
		fmt.Fprintf(&text, "  its offsets in %d partitions of %s\n", partitions[topic], topic)
	}
	for _, topic := range r.topics {
		fmt.Fprintf(&text, "  the topic %s\n", topic)
	}
	fmt.Fprintf(&text, "  %d keys that start with %s in Redis at %s\n", len(r.keys), statestore.KeyPrefix(s.cfg.Group), s.cfg.Redis)
	held := 0
	for _, c := range r.claims {
		held += c.pointer.Open
	}
	if held > 0 {
		fmt.Fprintf(&text, "  %d open windows and waiting rows, which `sessionizer run --until-end --flush` would write first\n", held)
	}
	if read := slices.DeleteFunc(r.claims.topics(), s.isShuffleName); len(read) > 0 && !slices.Equal(read, s.cfg.InputTopics) {
		fmt.Fprintf(&text, "Take care: this state is of a pipeline that reads %s, which is not SESSIONIZER_INPUT_TOPICS.\n", terminal.Printable(strings.Join(read, ", ")))
	}
	text.WriteString("The results and dead letters stay. Records that are read again give theirs again.\n")
	if len(offsets) == 0 {
		text.WriteString("The next run reads from SESSIONIZER_START.\n")
	}
	for _, p := range slices.SortedFunc(maps.Keys(offsets), comparePartitions) {
		fmt.Fprintf(&text, "The next run reads %s from offset %d.\n", p, offsets[p])
	}
	return text.String()
}

func (s *setup) deleteRemains(ctx context.Context, topics []string, offsets broker.Offsets) error {
	if len(offsets) > 0 {
		if err := s.admin.SetOffsets(ctx, s.cfg.Group, offsets); err != nil {
			return err
		}
	}
	keys, err := s.redis.Keys(ctx, statestore.KeyPrefix(s.cfg.Group))
	if err == nil && len(keys) > 0 {
		err = s.redis.Remove(ctx, keys)
	}
	for i := 0; err == nil && i < len(topics); i++ {
		err = s.deleteTopic(ctx, topics[i])
	}
	return err
}

// deleteTopic returns once the brokers know that it is gone.
func (s *setup) deleteTopic(ctx context.Context, name string) error {
	if err := s.admin.Delete(ctx, name); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return retry.Do(ctx, func() error {
		if _, err := s.admin.Describe(ctx, name); !errors.Is(err, broker.ErrNoTopic) {
			return errors.Join(fmt.Errorf("topic %s is still there", name), err)
		}
		return nil
	}, nil)
}
