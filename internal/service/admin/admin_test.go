package admin_test

// The tests of package service cover what start-up asks of this package, and the ACLs on a real broker.

import (
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/service"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var discard = slog.New(slog.DiscardHandler)

func load(t *testing.T, environ []string) *pipeline.Pipeline {
	t.Helper()
	pipe, _, err := pipeline.Load(environ)
	testbed.Must(t, err)
	return pipe
}

// groupWithState returns a shuffled pipeline that has read two events of ada, and holds her session.
func groupWithState(t *testing.T) (*testbed.Bed, *pipeline.Pipeline) {
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	b.Produce(kgo.KeyStringRecord("ada", "{}"), kgo.KeyStringRecord("ada", "{}"))
	pipe := load(t, b.Environ("SHUFFLE=always"))

	server, err := telemetry.Listen(pipe)
	testbed.Must(t, err)
	defer server.Close()
	testbed.Must(t, service.Run(t.Context(), pipe, service.Options{UntilEnd: true, Logger: discard, Telemetry: server}))
	return b, pipe
}

func TestTasksAndLookupShowTheLastCommit(t *testing.T) {
	t.Parallel()
	b, pipe := groupWithState(t)
	b.Produce(kgo.KeyStringRecord("ada", "{}"))

	tasks, err := admin.Tasks(t.Context(), pipe)
	testbed.Must(t, err)
	if len(tasks) != 2 || *tasks[0].Offset != 2 || *tasks[0].Lag != 1 || tasks[1].Held != 1 || tasks[1].Detached {
		t.Errorf("the tasks are %+v", tasks)
	}

	var found []string
	testbed.Must(t, admin.Lookup(t.Context(), pipe, "ada", discard, func(p record.Partition, held engine.KeyState) {
		found = append(found, fmt.Sprintf("%s %s", p, held.Object))
	}))
	testbed.Mentions(t, strings.Join(found, "\n"), b.Shuffle()+"/0", `"events":2`)
}

func TestAResetDeletesOnlyTheGroupsOwnThingsAndOnlyOnceConfirmed(t *testing.T) {
	t.Parallel()
	b, pipe := groupWithState(t)
	namesake := b.Shuffle() + "-7"
	b.CreateTopic(namesake, 1, nil)
	b.Redis.Set(t.Context(), b.Group+":the user's", "kept", 0)

	var out strings.Builder
	declined := errors.New("declined")
	options := admin.ResetOptions{From: &config.Start{Latest: true}, Out: &out, Confirm: func() error { return declined }}
	if err := admin.Reset(t.Context(), pipe, options); !errors.Is(err, declined) {
		t.Fatalf("a declined reset gave %v", err)
	}
	testbed.Mentions(t, out.String(), "the topic "+b.Journal(), "1 open windows", b.Input+"/0 from offset 2")
	if tasks, err := admin.Tasks(t.Context(), pipe); len(tasks) != 2 {
		t.Fatalf("after a declined reset there are the tasks %+v, %v", tasks, err)
	}

	options.Confirm = func() error { return nil }
	testbed.Must(t, admin.Reset(t.Context(), pipe, options))
	topics, err := b.Admin.ListTopics(t.Context())
	testbed.Must(t, err)
	if topics.Has(b.Journal()) || topics.Has(b.Shuffle()) || !topics.Has(namesake) || !topics.Has(b.Output) {
		t.Errorf("the topics that are left are %v", topics.Names())
	}
	testbed.SameLines(t, b.Redis.Keys(t.Context(), "*").Val(), []string{b.Group + ":the user's"})
	if tasks, err := admin.Tasks(t.Context(), pipe); len(tasks) != 1 || *tasks[0].Offset != 2 || tasks[0].Held != 0 {
		t.Errorf("after the reset there are the tasks %+v, %v", tasks, err)
	}
}

func TestAMemberThatNamesNoPipelineIsForeign(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	member, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.ClientID(broker.ClientID), kgo.ConsumerGroup(b.Group),
		kgo.ConsumeTopics(b.Input), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond))
	testbed.Must(t, err)
	defer member.Close()
	testbed.Eventually(t, "the member has joined", func() bool {
		_, generation := member.GroupMetadata()
		return generation > 0
	})

	pipe := load(t, b.Environ())
	var out strings.Builder
	testbed.Mentions(t, fmt.Sprint(admin.Check(t.Context(), pipe, &out)), "is in use by")
	testbed.Mentions(t, fmt.Sprint(admin.Reset(t.Context(), pipe, admin.ResetOptions{Out: &out})), "is running")
}

func TestWhichReplicasShareAMemberName(t *testing.T) {
	name := func(partitions int32, settings ...string) string {
		settings = append(settings, "INPUT_TOPICS=in", "SHUFFLE=never")
		pipe := load(t, testbed.Environ(append([]string{"OUTPUT_TOPIC=out"}, settings...)...))
		return admin.MemberName(resume.NewTopology(pipe, []record.Topic{{Name: "in", Partitions: partitions}}, nil, nil))
	}
	const filtered = "QUERY=SELECT count(*) AS n FROM e WHERE page = '/' GROUP BY _key, SESSION('30m')"
	if name(2) != name(2, filtered) {
		t.Error("a new filter changes the name")
	}
	for _, other := range []string{name(3), name(2, "GAP=5m"), name(2, "OUTPUT_TOPIC=other")} {
		if other == name(2) {
			t.Error("another pipeline has the same name")
		}
	}
}
