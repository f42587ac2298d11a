package tableset

import (
	"context"
	"errors"
	"log/slog"
	"slices"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/follow"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// ExpiryAdvice is the warning for a topic whose Inspection says that it expires.
const ExpiryAdvice = "a table's topic deletes old records, so a restart will lose the rows that have not changed " +
	"lately; give the topic cleanup.policy=compact"

// Topics returns the names of the topics that a pipeline joins, sorted.
func Topics(pipe *pipeline.Pipeline) (names []string) {
	for _, t := range pipe.Job.Plan.Tables {
		if !t.IsFile {
			names = append(names, t.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// CheckSettings returns a config.Error if the settings keep a table's topic from being read.
func CheckSettings(pipe *pipeline.Pipeline) error {
	var mistakes []error
	for _, name := range Topics(pipe) {
		mistakes = append(mistakes, checkName(pipe, name), checkSchemas(name, inputOf(pipe, name)))
	}
	return errors.Join(mistakes...)
}

func checkName(pipe *pipeline.Pipeline, name string) error {
	if !config.IsTopicName(name) {
		return config.Errorf("the table %q cannot be a topic; a file's name goes in single quotes", name)
	}
	written := []string{pipe.OutputTopic, pipe.DeadLetterTopic, pipe.JournalTopic()}
	for stage := range pipe.Job.Plan.Stages {
		written = append(written, pipe.ShuffleTopic(stage))
	}
	if slices.Contains(written, name) {
		return config.Errorf("the table %s is a topic that this pipeline writes, so its results would depend on "+
			"when it commits; a window function such as lag gives a key's earlier rows", name)
	}
	return nil
}

func checkSchemas(name string, in format.Input) error {
	for _, encoding := range []format.Encoding{in.Value, in.Key} {
		if encoding.Format.NeedsSchema() && encoding.Schema == nil && encoding.Registry == nil {
			return config.Errorf("the table %s is read as %s, which needs SESSIONIZER_SCHEMA_REGISTRY_URL; "+
				"SESSIONIZER_TABLE_FORMATS gives it another format", name, encoding.Format)
		}
	}
	return nil
}

// Inspect describes a table's topic, and fails if that is missing or cannot be meant for a table.
func Inspect(
	ctx context.Context, admin *broker.Admin, pipe *pipeline.Pipeline, name string,
) (follow.Inspection, error) {
	found, err := follow.Inspect(ctx, admin, name)
	if found.IsUncompacted && slices.Contains(pipe.InputTopics, name) {
		return found, retry.Fatal(config.Errorf("the table %s is the input, which is not a compacted topic; "+
			"a window function such as lag gives a key's earlier events", name))
	}
	return found, err
}

// topicTables returns the tables that are topics.
func topicTables(pipe *pipeline.Pipeline) (tables []follow.Table, err error) {
	for _, t := range pipe.Job.Plan.Tables {
		if !t.IsFile {
			tables = append(tables, follow.Table{Table: t.Table, Input: inputOf(pipe, t.Name)})
		}
	}
	return tables, CheckSettings(pipe)
}

// inputOf says how the records of a table's topic are written. The input's schema files describe other records, so
// they serve only where there is no registry.
func inputOf(pipe *pipeline.Pipeline, name string) format.Input {
	in := pipe.Job.Input
	in.Framing = ""
	formats, isListed := pipe.TableFormats[name]
	if isListed {
		in.Value.Format = formats.Value
		in.Key.Format = formats.Key
	}
	if isListed || pipe.Registry != nil {
		in.Value.Schema = nil
		in.Key.Schema = nil
	}
	return in
}

// Try reads the first records of a table's topic, and fails if none can be read. It changes no table.
func Try(ctx context.Context, admin *broker.Admin, pipe *pipeline.Pipeline, topic record.Topic) error {
	tables, err := topicTables(pipe)
	if err != nil {
		return err
	}
	tables = slices.DeleteFunc(tables, func(t follow.Table) bool { return t.Name != topic.Name })
	return follow.Try(ctx, admin, topic, tables[0])
}

// CheckOffline finds what would keep a pipeline's tables from loading, as far as that needs no server. It reads the
// files as they are now, within their share of the pipeline's memory.
func CheckOffline(pipe *pipeline.Pipeline, logger *slog.Logger) error {
	if !readsAny(pipe) {
		return nil
	}
	if err := CheckSettings(pipe); err != nil {
		return err
	}
	s := &Set{pipe: pipe, options: Options{Memory: pipe.Kafka.Fetch.Memory}}
	if err := pipe.ReadTableFiles(s.checkRoom, logger); err != nil {
		return err
	}
	return s.measureFiles()
}
