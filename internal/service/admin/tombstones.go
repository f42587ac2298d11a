package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// A reset can give a tombstone to each result that the next run makes anew. A tombstone cannot be taken back, so a
// result stays if it may hold an event that is not read again.

const (
	// rowBytes is about what the last row of one key takes in memory, and maxRowsBytes is the most for all keys.
	rowBytes     = 128
	maxRowsBytes = 256 << 20
	// tombstonesPerTrip is how many tombstones are sent before any is waited for.
	tombstonesPerTrip = 10_000
)

// oldResults is the rows that an upsert topic has from before a reset.
type oldResults struct {
	servers *Servers
	from    startingTime
	maxRows int // that are in memory at once

	// These are set by count.
	isCounted     bool
	counts        [standings]int
	earliestStart int64 // of the straddling windows
}

func newOldResults(servers *Servers, from startingTime) *oldResults {
	rowsBytes := int64(maxRowsBytes)
	if memory := servers.Dialer.Fetch.Memory; memory.Limit > 0 {
		rowsBytes = min(rowsBytes, memory.Budget()/4)
	}
	return &oldResults{servers: servers, from: from, maxRows: int(rowsBytes / rowBytes)}
}

// count reads the topic, and changes nothing.
func (o *oldResults) count(ctx context.Context) error {
	var counts [standings]int
	o.earliestStart = math.MaxInt64
	err := o.eachShare(ctx, func(_ record.Partition, rows map[string]row) error {
		for _, last := range rows {
			counts[last.standing]++
			if last.standing == straddling {
				o.earliestStart = min(o.earliestStart, last.start)
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	o.isCounted = true
	o.counts = counts
	return nil
}

// writeTombstones reads the topic again, and returns how many results it has deleted. Each tombstone goes to its
// result's partition, which is not that of its key if the topic has grown.
func (o *oldResults) writeTombstones(ctx context.Context) (written int, _ error) {
	client, err := o.servers.Dialer.For(broker.Writes).Client(
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.RecordDeliveryTimeout(4*StartTimeout),
	)
	if err != nil {
		return 0, err
	}
	defer client.Close()

	var tombstones []*kgo.Record
	send := func() error {
		err := client.ProduceSync(ctx, tombstones...).FirstErr()
		written += len(tombstones)
		tombstones = nil
		topic := o.servers.Pipeline.OutputTopic
		return broker.Failed("writing tombstones to topic "+topic, broker.OnTopic(broker.Write, topic).Explain(err))
	}
	err = o.eachShare(ctx, func(partition record.Partition, rows map[string]row) error {
		for key, last := range rows {
			if last.standing != superseded {
				continue
			}
			tombstones = append(tombstones, &kgo.Record{Topic: partition.Topic, Partition: partition.Number, Key: []byte(key)})
			if len(tombstones) < tombstonesPerTrip {
				continue
			}
			if err := send(); err != nil {
				return err
			}
		}
		return send()
	})
	return written, err
}

// eachShare yields the last row of each key of the topic that is not unconcerned, a share of one partition at a time.
func (o *oldResults) eachShare(ctx context.Context, yield func(record.Partition, map[string]row) error) error {
	kafka := o.servers.Kafka
	name := o.servers.Pipeline.OutputTopic
	topic, err := kafka.Describe(ctx, name)
	if errors.Is(err, broker.ErrNoTopic) {
		return nil
	}
	if err != nil {
		return broker.OnTopic(broker.Read, name).Explain(err)
	}
	reader, err := newResultReader(o.servers.Pipeline, o.from)
	if err != nil {
		return err
	}

	for _, partition := range topic.AllPartitions() {
		start, end, err := kafka.Bounds(ctx, partition)
		if err != nil {
			return err
		}
		for share := newKeyShare(o.maxRows); share != nil; share = share.next() {
			var readErr error
			err := kafka.Scan(ctx, partition, start, end, func(records []record.Record) bool {
				readErr = share.read(ctx, reader, partition, records)
				return readErr == nil
			})
			if err := cmp.Or(readErr, err); err != nil {
				return err
			}
			if err := yield(partition, share.rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// keyShare has the last rows of the keys whose hashes lie between lowest and highest, both inclusive. It narrows that
// range whenever it has too many rows, and leaves the rest to another pass over the partition.
type keyShare struct {
	seed            maphash.Seed
	lowest, highest uint64
	maxRows         int
	rows            map[string]row
}

func newKeyShare(maxRows int) *keyShare {
	return &keyShare{seed: maphash.MakeSeed(), highest: math.MaxUint64, maxRows: max(1, maxRows), rows: map[string]row{}}
}

// next returns the share of the hashes that follow, or nil if none does.
func (s *keyShare) next() *keyShare {
	if s.highest == math.MaxUint64 {
		return nil
	}
	clear(s.rows)
	return &keyShare{seed: s.seed, lowest: s.highest + 1, highest: math.MaxUint64, maxRows: s.maxRows, rows: s.rows}
}

func (s *keyShare) read(
	ctx context.Context, reader *resultReader, from record.Partition, records []record.Record,
) error {
	for _, result := range records {
		hash := maphash.Bytes(s.seed, result.Key)
		if hash < s.lowest || hash > s.highest || len(result.Key) > maxResultKeyBytes || !resultKey.Match(result.Key) {
			continue
		}
		last, err := reader.judge(ctx, from, result)
		if err != nil {
			return err
		}
		if last.standing == unconcerned {
			delete(s.rows, string(result.Key))
			continue
		}

		s.rows[string(result.Key)] = last
		for len(s.rows) > s.maxRows && s.lowest < s.highest {
			s.highest = s.lowest + (s.highest-s.lowest)/2
			maps.DeleteFunc(s.rows, func(key string, _ row) bool { return maphash.String(s.seed, key) > s.highest })
		}
	}
	return nil
}

// superseded describes the results that tombstones are for.
func (o *oldResults) superseded() string {
	text := "the results"
	if o.isCounted {
		text = fmt.Sprintf("the %d results", o.counts[superseded])
	}
	text += " in topic " + o.servers.Pipeline.OutputTopic
	if o.from == alwaysStarted {
		return text
	}
	return text + " from " + o.from.String() + " on"
}

// describeKept returns a line on what follows if no tombstones are written.
func (o *oldResults) describeKept() string {
	return fmt.Sprintf("Without tombstones, %s stay. The next run replaces only those that it gives the same _id, "+
		"so totals may count events twice. --tombstones deletes them.\n", o.superseded())
}

// describeOthers returns a line for each sort of row that stays in any case.
func (o *oldResults) describeOthers() string {
	var text strings.Builder
	if o.from != alwaysStarted {
		fmt.Fprintf(&text, "The results from before %s stay, since their events are not all read again.\n", o.from)
	}
	if count := o.counts[straddling]; count > 0 {
		fmt.Fprintf(&text, "Take care: %d of those reach beyond that time, and the first starts at %s. The next run "+
			"counts their later events again in a new session, or replaces a fixed window with its later part.\n",
			count, startingTime(o.earliestStart))
	}
	if count := o.counts[timeless]; count > 0 {
		fmt.Fprintf(&text, "%d results stay, since they have no time that can be read.\n", count)
	}
	if count := o.counts[foreign]; count > 0 {
		fmt.Fprintf(&text, "%d results stay, since another group has written them.\n", count)
	}
	return text.String()
}
