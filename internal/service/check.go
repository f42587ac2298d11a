package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// Check tries the brokers, the topics, the permissions, Redis and the schema registry, without
// joining the group, fencing a replica or creating anything. It writes a line for each thing that
// is in order, and returns all that are not.
func Check(ctx context.Context, cfg *pipeline.Pipeline, out io.Writer) error {
	s, err := connect(cfg, Options{Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	defer s.close()
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	c := &checker{setup: s, out: out}
	c.stores(ctx)
	if c.check(s.dialer.Reach(ctx), "the brokers answer%s", describeSecurity(cfg.Kafka)) {
		c.cluster(ctx)
	}
	return errors.Join(append(c.failures, s.permissionsError(c.missing), c.absent.err(s.dialer))...)
}

// checker collects what Check finds.
type checker struct {
	*setup
	out      io.Writer
	failures []error
	missing  []broker.Permission
	absent   absentTopics
}

// check writes a line if there is no error. It keeps one, unless the missing permissions account for it.
func (c *checker) check(err error, otherwise string, args ...any) bool {
	if err == nil {
		fmt.Fprintf(c.out, "  ok  "+otherwise+"\n", args...)
	} else if len(c.missing) == 0 || !broker.IsDenial(err) {
		c.failures = append(c.failures, err)
	}
	return err == nil
}

func (c *checker) lacksAnyOn(kind broker.ResourceKind, name string) bool {
	return slices.ContainsFunc(c.missing, func(p broker.Permission) bool { return p.Kind == kind && p.Name == name })
}

func describeSecurity(o broker.Options) (text string) {
	if o.TLS {
		text = " by TLS"
	}
	if o.Login.Kind != "" {
		text += ", and take the " + string(o.Login.Kind) + " login"
	}
	return text
}

// stores tries Redis and the schema registry.
func (c *checker) stores(ctx context.Context) {
	if c.check(c.redis.Probe(ctx, c.cfg.Group+":"), "Redis at %s can be written", c.cfg.Redis) {
		for _, risk := range c.redis.Risks(ctx) {
			fmt.Fprintf(c.out, "warn  %s\n", risk)
		}
	}
	if c.cfg.Registry != nil && c.check(c.cfg.Registry.Probe(ctx), "the schema registry answers") {
		for _, e := range c.registered() {
			c.check(c.cfg.Registry.Compatible(ctx, e.subject, e.Encoder), "the schema fits subject %s", e.subject)
		}
	}
}

func (c *checker) cluster(ctx context.Context) {
	layoutErr := c.readLayout(ctx)
	var err error
	c.missing, err = c.missingPermissions(ctx)
	if c.check(layoutErr, "the input exists") {
		c.history(ctx)
		c.topics(ctx)
	}
	if err != nil || !c.lacksAnyOn(broker.GroupKind, c.cfg.Group) && !c.lacksAnyOn(broker.TransactionKind, c.cfg.Group+"-") {
		c.check(err, "group %s and its transactions have coordinators, and may be used", c.cfg.Group)
	}
}

func (c *checker) history(ctx context.Context) {
	if !c.check(retry.Do(ctx, func() error { return c.checkHistory(ctx) }, nil), "the group is new, or its state fits") {
		return
	}
	c.check(c.checkOffsets(ctx), "the group's offsets name its state, and are in range")
	names, _, err := c.strangers(ctx)
	if len(names) > 0 {
		err = c.inUse(names)
	}
	c.check(err, "no other pipeline is running in the group")
}

func (c *checker) topics(ctx context.Context) {
	for _, topic := range c.layout.topics[:len(c.cfg.InputTopics)] {
		if !c.lacksAnyOn(broker.TopicKind, topic.Name) {
			c.check(nil, "topic %s, with %d partitions, can be read", topic.Name, topic.Partitions)
		}
	}
	for _, x := range c.layout.shuffles {
		rows := "events"
		if x.stage > 0 {
			rows = fmt.Sprintf("the results of stage %d", x.stage)
		}
		c.check(c.checkShuffle(ctx, x.topic), "%s will be shuffled into %d partitions", rows, len(x.receivers))
	}
	for _, wanted := range c.writtenTopics() {
		topic, err := c.admin.Describe(ctx, wanted.Name)
		if errors.Is(err, broker.ErrNoTopic) {
			if err := c.admin.Create(ctx, wanted, true); !c.absent.note(wanted, err) {
				c.check(err, "topic %s can be created", wanted.Name)
			}
			continue
		}
		if err == nil {
			_, err = c.checkWritten(ctx, topic)
		}
		if err != nil || !c.lacksAnyOn(broker.TopicKind, wanted.Name) {
			c.check(err, "topic %s can be written", wanted.Name)
		}
	}
}

// checkOffsets looks for what a restore would refuse, without loading any state.
func (s *setup) checkOffsets(ctx context.Context) error {
	commits, err := s.admin.AllCommitted(ctx, s.cfg.Group)
	if err != nil {
		return err
	}
	starts, _ := s.admin.StartOffsets(ctx, s.cfg.InputTopics...) // a partition that does not answer is not judged
	for _, p := range s.layout.inputs {
		commit, has := commits[p]
		if _, ran := s.claims[p]; ran && !standingOf(commit).known && !s.cfg.Accepts(config.NewTopic) {
			err = cmp.Or(err, s.accept(config.ChangedOffsets, "the offset of %s was reset, has expired or was deleted", p))
		} else if has && commit.Offset < starts[p] {
			err = cmp.Or(err, s.accept(config.LostRecords, "the offset of %s, %d, is before its first record, %d", p, commit.Offset, starts[p]))
		}
	}
	return err
}
