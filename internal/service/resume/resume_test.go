package resume

import (
	"context"
	"fmt"
	"log/slog"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/task"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func load(t *testing.T, settings ...string) *pipeline.Pipeline {
	t.Helper()
	defaults := []string{"GROUP=g", "INPUT_TOPICS=a", "OUTPUT_TOPIC=out", "SHUFFLE=always", "KEY=user"}
	pipe, _, err := pipeline.Load(testbed.Environ(append(defaults, settings...)...))
	testbed.Must(t, err)
	return pipe
}

func TestTasksKeepTheirJournalPartitionsAndSourcesTheirNumbers(t *testing.T) {
	claims := Claims{
		{Topic: "a"}:         {JournalPartition: 0},
		{Topic: "b"}:         {JournalPartition: 1},
		{Topic: "g-shuffle"}: {JournalPartition: 2},
	}
	inputs := []record.Topic{{Name: "a", Partitions: 2}, {Name: "b", Partitions: 1}}
	shuffles := []record.Topic{{Name: "g-shuffle", Partitions: 1}}
	topology := NewTopology(load(t, "INPUT_TOPICS=a,b"), inputs, shuffles, claims)

	var got []string
	for _, partition := range topology.Layout.Partitions() {
		number, _ := topology.JournalPartition(partition)
		got = append(got, fmt.Sprint(partition, " in ", number))
	}
	testbed.SameLines(t, got, []string{"a/0 in 0", "b/0 in 1", "a/1 in 3", "g-shuffle/0 in 2"})
	if fmt.Sprint(topology.Unclaimed) != "[a/1]" {
		t.Errorf("the unclaimed tasks are %v", topology.Unclaimed)
	}
}

func TestWhichTopicsHaveAShufflesName(t *testing.T) {
	pipe := load(t, "OUTPUT_TOPIC=g-shuffle-9")
	for topic, want := range map[string]bool{
		"g-shuffle":    true,
		"g-shuffle-2":  true,
		"g-shuffle-9":  false,
		"g-shuffle-":   false,
		"g-shuffle-2b": false,
		"g-shuffles":   false,
		"h-shuffle":    false,
	} {
		if IsShuffleName(pipe, topic) != want {
			t.Errorf("the answer for %s is %v", topic, !want)
		}
	}
}

func TestWhichStateFits(t *testing.T) {
	const sums = "QUERY=SELECT user, sum(n) FROM e GROUP BY user, SESSION('30m')"
	input := record.Topic{Name: "a", ID: [16]byte{2}, Partitions: 2}
	shuffle := record.Topic{Name: "g-shuffle", Partitions: 2}
	stored := NewTopology(load(t), []record.Topic{input}, []record.Topic{shuffle}, nil)

	grown := record.Topic{Name: "a", Partitions: 3}
	recreated := record.Topic{Name: "a", ID: [16]byte{1}, Partitions: 2}
	for _, c := range []struct {
		settings       []string
		input, shuffle record.Topic
		refusal        string
	}{
		{nil, input, shuffle, ""},
		{[]string{"OUTPUT_TOPIC=other"}, input, shuffle, ""},
		{[]string{"GAP=5m", "ACCEPT=aggregates"}, input, shuffle, "SESSIONIZER_ACCEPT=window"},
		{[]string{"GAP=5m", "ACCEPT=window"}, input, shuffle, ""},
		{[]string{"KEY=other", "GAP=5m", "ACCEPT=window"}, input, shuffle, "Go back to the earlier query"},
		{[]string{"KEY=", sums}, input, shuffle, "SESSIONIZER_ACCEPT=aggregates"},
		{[]string{"KEY=", sums, "ACCEPT=aggregates"}, input, shuffle, ""},
		{[]string{"KEY=", sums, "ACCEPT=aggregates", "OUTPUT_TOPIC=other"}, input, shuffle, "SESSIONIZER_ACCEPT=output"},
		{nil, grown, shuffle, ""},
		{[]string{"ACCEPT=partitions"}, input, record.Topic{Name: "g-shuffle", Partitions: 3}, "had 2 partitions"},
		{nil, record.Topic{Name: "a", Partitions: 2}, shuffle, ""},
		{nil, input, record.Topic{Name: "g-shuffle", ID: [16]byte{3}, Partitions: 2}, ""},
		{nil, recreated, shuffle, "SESSIONIZER_ACCEPT=new-topic"},
		{[]string{"ACCEPT=new-topic"}, recreated, shuffle, ""},
		{[]string{"INPUT_TOPICS=b"}, record.Topic{Name: "b", Partitions: 2}, shuffle, "the input topics were a"},
	} {
		pipe := load(t, c.settings...)
		policy := Policy{
			Pipeline: pipe,
			Topology: NewTopology(pipe, []record.Topic{c.input}, []record.Topic{c.shuffle}, nil),
			Warnings: logging.NewThrottle(slog.New(slog.DiscardHandler)),
		}
		err := policy.checkFit(stored.Identity, stored.PipelineID)
		if c.refusal == "" {
			testbed.Must(t, err)
		} else {
			testbed.Mentions(t, fmt.Sprint(err), c.refusal)
		}
	}
}

func TestARunningServiceAcceptsNoChange(t *testing.T) {
	pipe := load(t, "SHUFFLE=never", "ACCEPT=partitions")
	input := record.Topic{Name: "a", Partitions: 2}
	policy := Policy{Pipeline: pipe, Topology: NewTopology(pipe, []record.Topic{input}, nil, nil)}
	testbed.Must(t, policy.CheckUnchanged(input))
	input.Partitions++
	testbed.Mentions(t, fmt.Sprint(policy.CheckUnchanged(input)), "had 2 partitions and now has 3")
}

// noOffsets is a cluster whose group has no offsets.
type noOffsets struct{ Cluster }

func (noOffsets) LastCommitted(context.Context, string, ...record.Partition) (broker.Commits, error) {
	return broker.Commits{}, nil
}

func TestAnAddedSourceStartsAtTheReceiversWatermark(t *testing.T) {
	pipe := load(t)
	inputs := []record.Topic{{Name: "a", Partitions: 2}}
	shuffles := []record.Topic{{Name: "g-shuffle", Partitions: 2}}
	for watermark, want := range map[int64]int64{5: 5, -5: -5, 0: exchange.NoTime.Watermark} {
		claims := Claims{{Topic: "g-shuffle"}: {Status: task.Status{Watermark: watermark}}}
		topology := NewTopology(pipe, inputs, shuffles, claims)
		config := pipe.TaskConfig(topology.Layout, func(string) int { return record.MaxBytes })
		added := task.New(config, record.Partition{Topic: "a", Number: 1})

		chooser := offsetChooser{policy: Policy{Pipeline: pipe, Topology: topology}, kafka: noOffsets{}}
		testbed.Must(t, chooser.raiseToReceivers(t.Context(), added))
		if got := added.Time().Watermark; got != want {
			t.Errorf("beside a receiver at %d, the source is at %d", watermark, got)
		}
	}
}
