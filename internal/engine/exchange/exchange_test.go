package exchange_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
)

var shape = exchange.Shape{Sources: 2, Partitions: 3, RecordBytes: 8 << 10, Columns: []string{"key k"}}

func timeAt(watermark int64) exchange.Time {
	return exchange.Time{Watermark: watermark, EventWatermark: watermark}
}

// send gives a Sender a row for each key, at the offsets from 0. All have one time, and leave one watermark.
func send(sender *exchange.Sender, keys []string, rowTime, watermark int64) {
	columns := column.New(1)
	events := operator.Events{Keys: &groupkey.Batch{}}
	var records []record.Record
	for row, key := range keys {
		columns[0].Append(value.String(key))
		records = append(records, record.Record{Value: []byte("event " + key), Offset: int64(row)})
		events.Rows = append(events.Rows, uint32(row))
		events.Positions = append(events.Positions, int64(row))
		events.Times = append(events.Times, rowTime)
	}
	events.Watermarks = slices.Repeat([]int64{watermark}, len(keys)+1)
	events.Keys.Load([]*column.Column{&columns[0]}, len(keys))
	sender.Send(&events, columns, records)
}

// receive reads a whole record, and describes each row as "key source/offset original".
func receive(t *testing.T, inbox *exchange.Inbox, recordValue []byte) []string {
	var described []string
	for finished := false; !finished; {
		rows, err := inbox.Next(recordValue, 10)
		if err != nil {
			t.Fatal(err)
		}
		for row := range rows.Times {
			source, original, _ := rows.Original(row)
			key := rows.Columns[0].Text(row)
			described = append(described, fmt.Sprintf("%s %d/%d %s", key, source, original.Offset, original.Value))
		}
		finished = inbox.Advance(len(rows.Times))
	}
	return described
}

func pack(senders ...*exchange.Sender) []exchange.Record {
	var parcels []exchange.Parcel
	for _, sender := range senders {
		parcels = append(parcels, sender.Take())
	}
	return exchange.NewPacker(shape).Pack(parcels)
}

func TestEveryRowArrivesOnceAndWithTheOtherRowsOfItsKey(t *testing.T) {
	var keys, want []string
	for i := range 1000 {
		keys = append(keys, fmt.Sprint("k", i%10))
		want = append(want, fmt.Sprintf("%s 1/%d ", keys[i], i))
	}
	sender := exchange.NewSender(shape, 1)
	send(sender, keys, 5, 5)

	var got []string
	partitions := map[string]int32{}
	for _, packed := range pack(sender) {
		if len(packed.Value) > shape.RecordBytes {
			t.Errorf("a record has %d bytes", len(packed.Value))
		}
		for _, row := range receive(t, exchange.NewInbox(shape), packed.Value) {
			key := row[:len("k0")]
			if earlier, seen := partitions[key]; seen && earlier != packed.Partition {
				t.Fatalf("%s went to the partitions %d and %d", key, earlier, packed.Partition)
			}
			partitions[key] = packed.Partition
			got = append(got, row)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestOnlyARowBehindItsSourcesWatermarkCarriesItsRecord(t *testing.T) {
	sender := exchange.NewSender(shape, 0)
	send(sender, []string{"a"}, 5, 5)
	send(sender, []string{"a"}, 4, 5)
	var got []string
	for _, packed := range pack(sender) {
		got = append(got, receive(t, exchange.NewInbox(shape), packed.Value)...)
	}
	if want := []string{"a 0/0 ", "a 0/0 event a"}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAnInboxHasTheLowestTimeOfItsSourcesAcrossARestore(t *testing.T) {
	senders := []*exchange.Sender{exchange.NewSender(shape, 0), exchange.NewSender(shape, 1)}
	inbox := exchange.NewInbox(shape)
	for _, step := range []struct {
		source    int
		watermark int64
		want      exchange.Time
	}{
		{0, 9, exchange.NoTime},
		{1, 3, timeAt(3)},
		{1, 20, timeAt(9)},
	} {
		senders[step.source].Raise(timeAt(step.watermark))
		records := pack(senders...)
		if len(records) != shape.Partitions {
			t.Fatalf("a time went to %d partitions", len(records))
		}
		receive(t, inbox, records[0].Value)

		checkpoint := inbox.Append(nil)
		inbox = exchange.NewInbox(shape)
		if err := inbox.Restore(checkpoint); err != nil || inbox.Time() != step.want {
			t.Errorf("after %+v the time is %v, %v", step, inbox.Time(), err)
		}
	}

	if records := pack(senders...); len(records) > 0 {
		t.Errorf("times that have not moved gave %d records", len(records))
	}
}
