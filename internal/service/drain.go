package service

import (
	"context"
	"maps"
	"slices"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/admin"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/service/telemetry"
	"github.com/sessionizer/sessionizer/internal/task"
)

// Drainer runs some tasks of a stopped group as a replica does, but with the input cut off. It fetches no record of
// the input, and never hears where the input ends, so no partition is idle and no time moves by the clock. The tasks
// therefore do only what the group's commits have left them to do.
type Drainer struct {
	servers  *admin.Servers
	env      *environment
	producer *emit.Producer
}

// NewDrainer prepares the topics that the tasks write. It uses only the Stdout, the Logger and the Memory of the
// options. The caller must be the group's only member, and must call Close.
func NewDrainer(
	ctx context.Context, servers *admin.Servers, topology *resume.Topology, options Options,
) (*Drainer, error) {
	options.Telemetry = telemetry.Unserved(servers.Pipeline)
	tables, err := servers.NewTablesForResults(options.Memory)
	if err != nil {
		return nil, err
	}
	s := &starter{servers: servers, options: options, topology: topology, timeout: patientStartTimeout, tables: tables}

	drainer, err := s.startDrainer(ctx)
	if err != nil {
		s.tables.Close()
	}
	return drainer, err
}

func (s *starter) startDrainer(ctx context.Context) (*Drainer, error) {
	if err := s.loadTables(ctx); err != nil {
		return nil, err
	}

	servers := s.servers
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	transactionsV2, err := await(ctx, servers, servers.Kafka.TransactionsV2)
	if err != nil {
		return nil, err
	}
	encodings, err := await(ctx, servers, func(ctx context.Context) (admin.OutputEncodings, error) {
		return admin.RegisterSchemas(ctx, servers.Pipeline)
	})
	if err != nil {
		return nil, err
	}

	env, producer, err := s.equip(ctx, transactionsV2, encodings)
	if err != nil {
		return nil, err
	}
	env.kafka = clusterWithoutInput{cluster: env.kafka, topology: s.topology}
	return &Drainer{servers: servers, env: env, producer: producer}, nil
}

// Close disconnects.
func (d *Drainer) Close() {
	d.producer.Close()
	d.env.tables.Close()
}

// Run runs the tasks of some partitions until drained is closed and their live keys are right, or until ctx ends.
// Then it commits. member gives the identity to commit with.
func (d *Drainer) Run(
	ctx context.Context, partitions []record.Partition, member func() (consume.Member, error), drained <-chan struct{},
) error {
	topology := d.env.topology
	topics := record.TopicNames(topology.Topics)
	reader, err := consume.NewReader(d.servers.Dialer, topics, d.env.budget.FetchBytes(), 0)
	if err != nil {
		return err
	}
	defer reader.Close()
	stopFollowing := d.env.tables.Follow(reader, topics)
	defer stopFollowing()

	assignment := consume.Assignment{Partitions: map[record.Partition]bool{}, Joined: true, Done: func() {}}
	for _, partition := range partitions {
		assignment.Partitions[partition] = true
	}
	group := fixedMembership{assignments: make(chan consume.Assignment, 1), member: member}
	group.assignments <- assignment
	r := newReplica(d.env, group, shuffleFetcher{fetcher: reader, layout: &topology.Layout}, d.producer)
	r.drained = drained
	return r.run(ctx)
}

// fixedMembership gives a replica one assignment, within a membership that its caller keeps.
type fixedMembership struct {
	assignments chan consume.Assignment
	member      func() (consume.Member, error)
}

func (m fixedMembership) Assignments() <-chan consume.Assignment { return m.assignments }

func (m fixedMembership) Failures() <-chan error { return nil }

func (m fixedMembership) Member(consume.Term) (consume.Member, error) { return m.member() }

// shuffleFetcher fetches only the shuffles.
type shuffleFetcher struct {
	fetcher
	layout *task.Layout
}

func (f shuffleFetcher) Apply(fetches []task.Fetch) {
	isOfInput := func(fetch task.Fetch) bool { return f.layout.TierOf(fetch.Partition.Topic) == 0 }
	f.fetcher.Apply(slices.DeleteFunc(fetches, isOfInput))
}

// clusterWithoutInput hides the ends of the input, and any partitions that a topology's topics have gained.
type clusterWithoutInput struct {
	cluster
	topology *resume.Topology
}

func (c clusterWithoutInput) EndOffsets(ctx context.Context, topics ...string) (broker.Offsets, error) {
	ends, err := c.cluster.EndOffsets(ctx, topics...)
	maps.DeleteFunc(ends, func(p record.Partition, _ int64) bool { return c.topology.Layout.TierOf(p.Topic) == 0 })
	return ends, err
}

func (c clusterWithoutInput) Describe(ctx context.Context, name string) (record.Topic, error) {
	topic, err := c.cluster.Describe(ctx, name)
	topic.Partitions = min(topic.Partitions, c.topology.Topic(name).Partitions)
	return topic, err
}

func (c clusterWithoutInput) FindLeaders(ctx context.Context, topics ...string) (map[string]int32, error) {
	partitions, err := c.cluster.FindLeaders(ctx, topics...)
	for name, count := range partitions {
		partitions[name] = min(count, c.topology.Topic(name).Partitions)
	}
	return partitions, err
}
