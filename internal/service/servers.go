package service

import (
	"context"

	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// The commit protocol reaches Kafka only through these, so that a simulation can stand in for it.

// cluster is a broker.Admin.
type cluster interface {
	Committed(ctx context.Context, group string, partitions ...record.Partition) (broker.Commits, error)
	LastCommitted(ctx context.Context, group string, partitions ...record.Partition) (broker.Commits, error)
	Bounds(ctx context.Context, p record.Partition) (start, end int64, err error)
	EndOffsets(ctx context.Context, topics ...string) (broker.Offsets, error)
	ReadCommitted(ctx context.Context, p record.Partition, from, to int64, yield func(broker.Record)) error
	DeleteBefore(ctx context.Context, offsets broker.Offsets) error
}

// transactor is an emit.Producer.
type transactor interface {
	Begin(ctx context.Context) error
	Send(ctx context.Context, shares []emit.Share, shuffled [][]exchange.Record) ([]emit.Span, error)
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
	Add(p record.Partition, offset int64)
	Remove(p record.Partition)
	Pause(p record.Partition, paused bool)
	Poll() <-chan []consume.Fetched
	Received()
}
