package service

import (
	"context"
	"time"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/service/resume"
	"github.com/sessionizer/sessionizer/internal/task"
)

// A running replica reaches Kafka only through these interfaces, so that a simulation can stand in for it.

// cluster is the part of a broker.Admin that a running replica needs.
type cluster interface {
	resume.Cluster
	Describe(ctx context.Context, topic string) (record.Topic, error)
	Configs(ctx context.Context, topic string) (map[string]string, error)
	FindLeaders(ctx context.Context, topics ...string) (partitions map[string]int32, err error)
	EndOffsets(ctx context.Context, topics ...string) (broker.Offsets, error)
	DeleteBefore(ctx context.Context, offsets broker.Offsets) error
}

// transactor is an emit.Producer.
type transactor interface {
	Begin(ctx context.Context, timeout time.Duration) (granted time.Duration, err error)
	Send(ctx context.Context, outputs []emit.TaskOutput, shuffled [][]exchange.Record) ([]emit.JournalSpan, error)
	SendOffsets(ctx context.Context, offsets []emit.Offset, member func() (consume.Member, error)) error
	Commit(ctx context.Context) error
	Abandon()
	MaxRecordBytes(topic string) int
	Lower(topic string, batchBytes int32) bool
}

// membership is a consume.Group.
type membership interface {
	Assignments() <-chan consume.Assignment
	Failures() <-chan error
	Member(consume.Term) (consume.Member, error)
}

// fetcher is a consume.Reader.
type fetcher interface {
	Apply([]task.Fetch)
	Arrived() <-chan struct{}
	Take(wanted func(record.Partition) bool) []consume.Fetched
	NextCommit(at time.Time)
}
