package service

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/consume"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
)

// simKafka is a model of logs, transactions and a group's offsets.
type simKafka struct {
	logs     map[record.Partition]*simLog
	offsets  broker.Commits
	furthest broker.Offsets // that have ever been committed, with or without their markers
	pending  []*simTxn      // whose offsets are yet to be marked
	sessions []*simSession
	markers  []func() // of transactions that have ended; each is written by itself
	results  []string // committed
}

type simLog struct {
	start   int64
	records []kgo.Record
	txns    []*simTxn         // of each record, or nil
	open    map[*simTxn]int64 // where each began
}

type simTxn struct {
	deadline time.Time
	aborted  bool
	logs     []*simLog
	offsets  broker.Commits
	results  []string
}

// simSession is a transactional id at its coordinator.
type simSession struct {
	id    string
	epoch int
	txn   *simTxn
}

func newSimLog() *simLog { return &simLog{open: map[*simTxn]int64{}} }

func (l *simLog) end() int64 { return int64(len(l.records)) }

func (l *simLog) stable() int64 {
	return slices.Min(append(slices.Collect(maps.Values(l.open)), l.end()))
}

func (l *simLog) add(r kgo.Record, txn *simTxn) int64 {
	r.Offset = l.end()
	if _, known := l.open[txn]; txn != nil && !known {
		l.open[txn] = r.Offset
		txn.logs = append(txn.logs, l)
	}
	l.records = append(l.records, r)
	l.txns = append(l.txns, txn)
	return r.Offset
}

// read returns what a read_committed consumer gets of some offsets, and the next.
func (l *simLog) read(from, to int64) (records []*kgo.Record, next int64) {
	next = from
	to = min(to, l.stable())
	for ; next < to; next++ {
		if txn := l.txns[next]; txn == nil || !txn.aborted {
			records = append(records, new(l.records[next]))
		}
	}
	return records, next
}

func (k *simKafka) end(s *simSession, commit bool) {
	txn := s.txn
	s.txn = nil
	s.epoch++
	if txn == nil {
		return
	}
	txn.aborted = !commit
	if commit {
		k.results = append(k.results, txn.results...)
		for partition, committed := range txn.offsets {
			k.furthest[partition] = max(k.furthest[partition], committed.Offset)
		}
	}
	for _, l := range txn.logs {
		k.markers = append(k.markers, func() {
			l.add(kgo.Record{Attrs: kgo.NewRecordAttrs(kgo.RecordAttrsOpts{Control: true})}, nil)
			delete(l.open, txn)
		})
	}
	k.markers = append(k.markers, func() {
		k.pending = slices.DeleteFunc(k.pending, func(other *simTxn) bool { return other == txn })
		if commit {
			maps.Copy(k.offsets, txn.offsets)
		}
	})
}

func (k *simKafka) writeMarkers() {
	for _, write := range k.markers {
		write()
	}
	k.markers = nil
}

func (k *simKafka) session(id string) *simSession {
	if i := slices.IndexFunc(k.sessions, func(s *simSession) bool { return s.id == id }); i >= 0 {
		return k.sessions[i]
	}
	k.sessions = append(k.sessions, &simSession{id: id})
	return k.sessions[len(k.sessions)-1]
}

// simAdmin is a replica's cluster.
type simAdmin struct{ *simReplica }

func (a simAdmin) commits(ctx context.Context, stable bool, partitions []record.Partition) (broker.Commits, error) {
	return ask(ctx, a.simReplica, fmt.Sprint("offsets ", partitions), func() (broker.Commits, error) {
		commits := broker.Commits{}
		k := &a.world.kafka
		for _, p := range partitions {
			holdsOffset := func(txn *simTxn) bool { return txn.offsets[p] != broker.Commit{} }
			if stable && a.world.flaw != unstableReads && slices.ContainsFunc(k.pending, holdsOffset) {
				a.world.seen["a restore waited for a transaction"]++
				return nil, kerr.UnstableOffsetCommit
			}
			commits[p] = cmp.Or(k.offsets[p], broker.Commit{Offset: -1})
		}
		return commits, nil
	})
}

func (a simAdmin) Committed(ctx context.Context, _ string, partitions ...record.Partition) (broker.Commits, error) {
	return a.commits(ctx, true, partitions)
}

func (a simAdmin) LastCommitted(ctx context.Context, _ string, partitions ...record.Partition) (broker.Commits, error) {
	return a.commits(ctx, false, partitions)
}

func (a simAdmin) Bounds(ctx context.Context, p record.Partition) (start, end int64, err error) {
	l := a.world.kafka.logs[p]
	bounds, err := ask(
		ctx,
		a.simReplica,
		"bounds "+p.String(),
		func() ([2]int64, error) { return [2]int64{l.start, l.end()}, nil },
	)
	return bounds[0], bounds[1], err
}

func (a simAdmin) EndOffsets(ctx context.Context, _ ...string) (broker.Offsets, error) {
	return ask(ctx, a.simReplica, "ends", func() (broker.Offsets, error) {
		ends := broker.Offsets{}
		for p, l := range a.world.kafka.logs {
			ends[p] = l.end()
			if a.world.flaw == staleEnds {
				ends[p] = 0
			}
		}
		return ends, nil
	})
}

func (a simAdmin) ReadCommitted(
	ctx context.Context,
	p record.Partition,
	from, to int64,
	yield func(broker.Record),
) error {
	l := a.world.kafka.logs[p]
	records, err := ask(ctx, a.simReplica, "read "+p.String(), func() ([]*kgo.Record, error) {
		a.world.seen["the journal was read"]++
		if records, next := l.read(from, to); from >= l.start && next >= to {
			return records, nil
		}
		return nil, errors.New("the records are trimmed, or behind an open transaction")
	})
	for _, r := range records {
		if !r.Attrs.IsControl() {
			yield(broker.Record{Offset: r.Offset, Key: r.Key, Value: r.Value, Headers: r.Headers})
		}
	}
	return err
}

func (a simAdmin) DeleteBefore(ctx context.Context, offsets broker.Offsets) error {
	return a.request(ctx, fmt.Sprint("delete ", offsets), func() error {
		for p, offset := range offsets {
			if l := a.world.kafka.logs[p]; offset > l.start {
				l.start = offset
				a.world.seen["records were deleted from "+p.Topic]++
			}
		}
		return nil
	})
}

// errNotModelled answers the questions that no schedule leads to.
var errNotModelled = retry.Fatal(errors.New("the simulation does not model this request"))

func (simAdmin) OffsetsAt(context.Context, time.Time, ...string) (broker.Offsets, error) {
	return nil, errNotModelled
}

func (simAdmin) Describe(context.Context, string) (record.Topic, error) {
	return record.Topic{}, errNotModelled
}

func (simAdmin) FindLeaders(context.Context, ...string) (map[string]int32, error) {
	return map[string]int32{}, nil // the model has one broker, and its topics never grow
}

func (simAdmin) Configs(context.Context, string) (map[string]string, error) {
	return nil, errNotModelled
}

// simProducer is a replica's transactor.
type simProducer struct {
	*simReplica
	session *simSession
	epoch   int // 0 if it is not connected
	timeout time.Duration
}

func (p *simProducer) connect(ctx context.Context) (err error) {
	if p.epoch == 0 {
		p.epoch, err = ask(ctx, p.simReplica, "connect", func() (int, error) {
			p.world.kafka.end(p.session, false)
			p.world.kafka.writeMarkers()
			return p.session.epoch, nil
		})
	}
	return err
}

// within does something in the transaction, unless a later epoch has fenced the producer.
func (p *simProducer) within(ctx context.Context, name string, effect func(*simTxn) error) error {
	epoch := p.epoch
	timeout := p.timeout
	return p.request(ctx, name, func() error {
		if epoch != p.session.epoch {
			p.world.seen["a producer was fenced"]++
			return kerr.ProducerFenced
		}
		if p.session.txn == nil {
			p.world.kafka.writeMarkers() // the markers of the producer's last transaction come first
			p.session.txn = &simTxn{deadline: time.Now().Add(timeout), offsets: broker.Commits{}}
		}
		return effect(p.session.txn)
	})
}

func (p *simProducer) Begin(ctx context.Context, timeout time.Duration) (time.Duration, error) {
	if timeout != p.timeout {
		p.timeout = timeout
		p.epoch = 0
	}
	return timeout, p.connect(ctx)
}

func (p *simProducer) Send(
	ctx context.Context,
	outputs []emit.TaskOutput,
	shuffled [][]exchange.Record,
) ([]emit.JournalSpan, error) {
	var results []string
	journal := make([][]kgo.Record, len(outputs))
	for i, s := range outputs {
		for _, object := range s.Outbox.Results() {
			results = append(results, string(object))
		}
		for _, chunk := range s.Journal {
			journal[i] = append(journal[i], kgo.Record{Key: []byte(chunk.Key), Value: bytes.Clone(chunk.Value)})
		}
		journal[i][len(journal[i])-1].Headers = []kgo.RecordHeader{
			{Key: statestore.PointerHeader, Value: []byte(s.Pointer.String())},
		}
	}
	rows := slices.Concat(shuffled...)
	for i := range rows {
		rows[i].Value = bytes.Clone(rows[i].Value)
	}
	spans := make([]emit.JournalSpan, len(outputs))
	logs := p.world.kafka.logs
	return spans, p.within(ctx, "send", func(txn *simTxn) error {
		txn.results = append(txn.results, results...)
		if p.world.chance(0.02) {
			p.world.note("a write was throttled")
			wait := time.Duration(1 + p.world.random.Int64N(int64(2*emit.TransactionTimeout)))
			p.env.throttles.Note(broker.Writes, wait, time.Now().Add(wait))
		}
		for _, r := range rows {
			logs[record.Partition{Topic: p.env.pipe.ShuffleTopic(0), Number: r.Partition}].add(kgo.Record{Value: r.Value}, txn)
		}
		for i, records := range journal {
			l := logs[p.world.journalPartition(outputs[i].Pointer.JournalPartition)]
			spans[i].First = l.end()
			for _, r := range records {
				spans[i].Last = l.add(r, txn)
			}
		}
		return nil
	})
}

func (p *simProducer) SendOffsets(
	ctx context.Context,
	offsets []emit.Offset,
	member func() (consume.Member, error),
) error {
	for {
		m, err := member()
		if err != nil {
			return err
		}
		err = p.within(ctx, "send offsets", func(txn *simTxn) error {
			if err := p.world.group.admits(m); err != nil && p.world.flaw != noFencing {
				p.world.seen["offsets were refused with "+err.Message]++
				return err
			}
			for _, o := range offsets {
				txn.offsets[o.Partition] = o.Commit
			}
			p.world.kafka.pending = append(p.world.kafka.pending, txn)
			return nil
		})
		if !errors.Is(err, kerr.IllegalGeneration) || !retry.Sleep(ctx, 100*time.Millisecond) {
			return err
		}
	}
}

func (p *simProducer) Commit(ctx context.Context) error {
	err := p.within(ctx, "commit", func(*simTxn) error {
		p.world.kafka.end(p.session, true)
		return nil
	})
	if err == nil {
		p.epoch++
	}
	return err
}

func (p *simProducer) Abandon() {
	_ = p.within(context.Background(), "abort", func(*simTxn) error {
		p.world.kafka.end(p.session, false)
		return nil
	})
	p.epoch = 0
}

func (*simProducer) MaxRecordBytes(string) int { return math.MaxInt32 }

func (*simProducer) Lower(string, int32) bool { return false }
