package admin

import (
	"context"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/memory"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/pipeline/tableset"
	"github.com/sessionizer/sessionizer/internal/service/resume"
)

// NewTables returns the tables of the pipeline, with nothing loaded. The caller must Close them.
func (s *Servers) NewTables(gauge memory.Gauge) (*tableset.Set, error) {
	return tableset.New(s.Pipeline, tableset.Options{
		Dialer:   s.Dialer,
		Admin:    s.Kafka,
		Memory:   gauge,
		Logger:   s.Logger,
		Warnings: s.Warnings,
		Progress: s.readProgress,
	})
}

// readProgress returns how far the group's tasks have committed. Wherever a task runs next, it goes on from there.
func (s *Servers) readProgress(ctx context.Context) (tableset.Progress, error) {
	pipe := s.Pipeline
	commits, err := s.Kafka.AllCommitted(ctx, pipe.Group)
	progress := tableset.Progress{}
	for partition, offset := range commits {
		if !slices.Contains(pipe.InputTopics, partition.Topic) && !resume.IsShuffleName(pipe, partition.Topic) {
			continue // the group no longer reads that topic
		}
		commit := resume.TaskCommit(offset)
		position := tableset.Position{Offset: offset.Offset, Watermark: operator.NoWatermark, Held: commit.Open}
		if commit.HasStatus && commit.Watermark != 0 {
			position.Watermark = commit.Watermark
		}
		progress[partition] = position
	}
	return progress, err
}

// NewTablesForResults is NewTables for work that reads no input, where only what follows a stage can look anything up.
// It returns a nil Set if nothing there does.
func (s *Servers) NewTablesForResults(gauge memory.Gauge) (*tableset.Set, error) {
	plan := s.Pipeline.Job.Plan
	if !plan.LooksUpAfterInput() && plan.GeoIP == nil {
		return nil, nil
	}
	return s.NewTables(gauge)
}

// loadForResults loads what the columns of a stored window may look up, as that is now.
func (s *Servers) loadForResults(ctx context.Context) error {
	tables, err := s.NewTablesForResults(s.Pipeline.Kafka.Fetch.Memory)
	if err != nil {
		return err
	}
	defer tables.Close()
	if err := tables.LoadFiles(ctx); err != nil || !s.Pipeline.Job.Plan.LooksUpAfterInput() {
		return err
	}
	return tables.LoadTopics(ctx, StartTimeout)
}

// checkTables tries each topic that the query joins.
func (c *checker) checkTables(ctx context.Context) {
	if err := tableset.CheckSettings(c.pipe); err != nil {
		c.failures = append(c.failures, err)
		return
	}
	for _, name := range tableset.Topics(c.pipe) {
		found, err := tableset.Inspect(ctx, c.servers.Kafka, c.pipe, name)
		if err == nil && !c.lacksAnyOn(broker.TopicKind, name) {
			err = tableset.Try(ctx, c.servers.Kafka, c.pipe, found.Topic)
		}
		c.reportAccess(err, name, "table %s, with %d partitions, can be read", name, found.Partitions)
		if found.Expires {
			fmt.Fprintf(c.out, "warn  %s: %s\n", name, tableset.ExpiryAdvice)
		}
	}
}
