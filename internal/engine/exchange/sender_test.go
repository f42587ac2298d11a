package exchange_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
)

// input is a batch of a source, with a key and one value.
type input struct {
	events  operator.Events
	columns []column.Column
	records []record.Record
}

func newInput() *input {
	return &input{events: operator.Events{Keys: &groupkey.Batch{}}, columns: column.New(2)}
}

// add adds a row, which is listed unless it is skipped. The watermark is always 0.
func (in *input) add(key string, v value.Marked, rowTime, position int64, original record.Record, skipped bool) {
	if !skipped {
		in.events.Rows = append(in.events.Rows, uint32(len(in.records)))
	}
	in.columns[0].Append(value.String(key))
	in.columns[1].AppendMarked(v)
	in.records = append(in.records, original)
	in.events.Times = append(in.events.Times, rowTime)
	in.events.Positions = append(in.events.Positions, position)
}

func (in *input) finish() *input {
	in.events.Watermarks = make([]int64, len(in.records)+1)
	in.events.Keys.Load([]*column.Column{&in.columns[0]}, len(in.records))
	return in
}

// arrival is all that a receiver can tell of a row, or of an erasure.
type arrival struct {
	key, original string
	v             value.Marked
	time, offset  int64
	event         int
	isErasure     bool
}

// lane is the rows that go from one source to one partition.
type lane struct{ source, partition int }

func randomValue(random *rand.Rand, form int) value.Marked {
	switch form {
	case 0:
		return value.Marked{Value: value.Int(random.Int64N(300))}
	case 1:
		return value.Marked{Value: value.String(strings.Repeat("x", random.IntN(40)))}
	case 2:
		return value.Marked{Value: value.FromJSONNumber(fmt.Sprint(random.IntN(99), ".50"))}
	case 3:
		return value.Marked{Marks: value.Lacking * value.Marks(random.IntN(2))}
	}
	if random.IntN(500) == 0 {
		return value.Marked{Value: value.String(strings.Repeat("large", 20_000))}
	}
	return randomValue(random, random.IntN(4))
}

// sendRandomly gives a Sender a random batch, and notes what should arrive.
func sendRandomly(random *rand.Rand, sender *exchange.Sender, source, partitions int, want map[lane][]arrival) {
	in := newInput()
	form := random.IntN(6)
	oddity := []int{3, 100, 1 << 30}[random.IntN(3)] // one row in so many is late, skipped, or a later event
	keys := 1 + random.IntN(2)*50
	for row := range random.IntN(1 << random.IntN(12)) {
		a := arrival{
			key:    fmt.Sprint("k", random.IntN(keys)),
			v:      randomValue(random, form),
			time:   random.Int64N(1 << 30),
			offset: int64(row),
		}
		if random.IntN(oddity) == 0 {
			a.time = -a.time - 1
			a.original = "late"
		}
		if random.IntN(oddity) == 0 {
			a.event = 2
		}
		skipped := random.IntN(oddity) == 0
		original := record.Record{Value: []byte("late"), Offset: a.offset, Event: a.event}
		in.add(a.key, a.v, a.time, a.offset+int64(a.event), original, skipped)
		if !skipped {
			to := lane{source, groupkey.HashOf(a.key).Partition(partitions)}
			want[to] = append(want[to], a)
		}
	}
	sender.Send(&in.finish().events, in.columns, in.records)
}

// arrivals reads a record in random steps, and restores the Inbox between some of them.
func arrivals(t *testing.T, random *rand.Rand, shape exchange.Shape, packed exchange.Record, got map[lane][]arrival) {
	inbox := exchange.NewInbox(shape)
	for finished := false; !finished; {
		rows, err := inbox.Next(packed.Value, 1+random.IntN(1500))
		if err != nil {
			t.Fatal(err)
		}
		done := min(len(rows.Times), random.IntN(1000))
		erasures := rows.AppendErasures(nil)
		for row := range done {
			source, original, _ := rows.Original(row)
			a := arrival{isErasure: true}
			if !slices.ContainsFunc(erasures, func(e exchange.Erasure) bool { return e.Row == row }) {
				a = arrival{
					key:      strings.Clone(rows.Columns[0].Text(row)),
					original: string(original.Value),
					v:        value.Marked{Value: rows.Columns[1].At(row).Clone(), Marks: rows.Columns[1].Marks(row)},
					time:     rows.Times[row],
					offset:   original.Offset,
					event:    original.Event,
				}
			}
			from := lane{source, int(packed.Partition)}
			got[from] = append(got[from], a)
		}

		finished = inbox.Advance(done)
		if random.IntN(3) == 0 {
			checkpoint := inbox.Append(nil)
			inbox = exchange.NewInbox(shape)
			if err := inbox.Restore(checkpoint); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestRowsOfAnyFormArriveWholeAndInOrder(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		shape := exchange.Shape{
			Sources:     3,
			Partitions:  1 + random.IntN(5),
			RecordBytes: 8 << 10 << random.IntN(8),
			Columns:     []string{"key k", "value v"},
		}
		want := map[lane][]arrival{}
		var parcels []exchange.Parcel
		for source := range shape.Sources {
			sender := exchange.NewSender(shape, source)
			for range random.IntN(6) {
				sendRandomly(random, sender, source, shape.Partitions, want)
				if source == 0 && seed%2 == 0 { // an erasure has no position, so it reads as from source 0
					sender.Erase(exchange.Erasure{Subject: "k0"}, "k0")
					to := lane{0, groupkey.HashOf("k0").Partition(shape.Partitions)}
					want[to] = append(want[to], arrival{isErasure: true})
				}
			}
			parcels = append(parcels, sender.Take())
		}

		packer := exchange.NewPacker(shape)
		const oldReceiver = 1
		packer.SetOldReceivers([]int32{oldReceiver})
		got := map[lane][]arrival{}
		for _, packed := range packer.Pack(parcels, timeAt(0)) {
			version := packed.Value[0]
			if isForOld := packed.Partition == oldReceiver; seed%2 == 1 && isForOld != (version == 2) {
				t.Errorf("seed %d: partition %d got a record of version %d", seed, packed.Partition, version)
			}
			if len(packed.Value) > shape.RecordBytes && !strings.Contains(string(packed.Value), "large") {
				t.Errorf("seed %d: a record has %d bytes, of %d", seed, len(packed.Value), shape.RecordBytes)
			}
			arrivals(t, random, shape, packed, got)
		}
		if !maps.EqualFunc(got, want, slices.Equal) {
			t.Errorf("seed %d: other rows arrived than were sent", seed)
		}
	}
}

// clickInputs returns full batches of the benchmark's events, as each of its sources gets them.
func clickInputs(sources, batchesEach int) [][]*input {
	clicks := clickstream.New(clickstream.Options{
		Seed:           1,
		Visitors:       100_000,
		EventsPerVisit: 10,
		Start:          time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC),
		Step:           1800 * time.Microsecond,
		Disorder:       2 * time.Second,
	})
	inputs := make([][]*input, sources)
	for batch := range batchesEach {
		for source := range inputs {
			inputs[source] = append(inputs[source], newInput())
		}
		for i := range 1024 * sources {
			click := clicks.Next()
			offset := int64(batch*1024 + i/sources)
			cents := value.Marked{Value: value.Int(click.Cents)}
			original := record.Record{Offset: offset}
			inputs[i%sources][batch].add(string(click.Key), cents, click.Time.UnixMicro(), offset, original, false)
		}
		for source := range inputs {
			inputs[source][batch].finish()
		}
	}
	return inputs
}

// shuffleClicks sends the inputs at one barrier.
func shuffleClicks(shape exchange.Shape, inputs [][]*input) []exchange.Record {
	var parcels []exchange.Parcel
	for source, batches := range inputs {
		sender := exchange.NewSender(shape, source)
		for _, in := range batches {
			sender.Send(&in.events, in.columns, in.records)
		}
		parcels = append(parcels, sender.Take())
	}
	return exchange.NewPacker(shape).Pack(parcels, timeAt(0))
}

func clickShape(sources, partitions int) exchange.Shape {
	columns := []string{"key user_id", "value cents"}
	return exchange.Shape{Sources: sources, Partitions: partitions, RecordBytes: 1 << 20, Columns: columns}
}

func TestARowOfTheBenchmarkTakesAtMost30Bytes(t *testing.T) {
	const sources = 4
	for _, batchesEach := range []int{1, 5} {
		inputs := clickInputs(sources, batchesEach)
		for _, partitions := range []int{1, 8, 64} {
			bytes := 0
			for _, packed := range shuffleClicks(clickShape(sources, partitions), inputs) {
				bytes += len(packed.Value)
			}
			each := float64(bytes) / float64(sources*batchesEach*1024)
			t.Logf("%d batches to %d partitions: %.1f bytes", batchesEach, partitions, each)
			if each > 30 {
				t.Errorf("a row takes %.1f bytes", each)
			}
		}
	}
}

func BenchmarkShuffle(b *testing.B) {
	const (
		sources     = 8
		batchesEach = 15
	)
	inputs := clickInputs(sources, batchesEach)
	for _, partitions := range []int{8, 64} {
		b.Run(fmt.Sprint(partitions, " partitions"), func(b *testing.B) {
			shape := clickShape(sources, partitions)
			inbox := exchange.NewInbox(shape)
			for b.Loop() {
				for _, packed := range shuffleClicks(shape, inputs) {
					for finished := false; !finished; {
						rows, err := inbox.Next(packed.Value, 1024)
						if err != nil {
							b.Fatal(err)
						}
						finished = inbox.Advance(len(rows.Times))
					}
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*sources*batchesEach*1024), "ns/row")
		})
	}
}
