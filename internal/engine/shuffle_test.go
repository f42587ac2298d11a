package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// shuffler runs a job's sources and receivers in a random order, with restores.
// Its own driver is the sink of the sources.
type shuffler struct {
	*driver
	shape     exchange.Shape
	packer    *exchange.Packer
	sources   []record.Partition
	unread    [][]record.Record
	senders   []*exchange.Sender
	receivers []*driver
	topic     [][]record.Record
	letters   []string
}

func randomShuffler(t *testing.T, random *rand.Rand, lines []string, settings ...string) *shuffler {
	return newShuffler(t, random, 1+random.IntN(4), 1+random.IntN(3), settings...).deal(lines)
}

func newShuffler(t *testing.T, random *rand.Rand, sources, partitions int, settings ...string) *shuffler {
	x := &shuffler{driver: newDriver(t, random, settings...)}
	x.shape = x.job.Shape(0, sources, partitions, 16<<10+1<<random.IntN(20))
	x.packer = exchange.NewPacker(x.shape)
	for i := range x.shape.Sources {
		x.sources = append(x.sources, record.Partition{Topic: "clicks", Number: int32(i)})
		x.senders = append(x.senders, exchange.NewSender(x.shape, i))
		x.unread = append(x.unread, nil)
	}
	for range x.shape.Partitions {
		d := newDriver(t, random, settings...)
		d.newState = func() *engine.State {
			return engine.NewPartState(d.job, engine.Part{To: len(d.job.Plan.Stages), In: &x.shape}, 0)
		}
		d.state, x.receivers, x.topic = d.newState(), append(x.receivers, d), append(x.topic, nil)
	}
	return x
}

// deal gives each line to a source at random. Its offset is its number among all.
func (x *shuffler) deal(lines []string) *shuffler {
	for _, line := range lines {
		source := &x.unread[x.random.IntN(len(x.unread))]
		*source = append(*source, record.Record{
			Value: []byte(line), Offset: x.offset, Time: record.NoTime, Headers: []record.Header{{Key: "empty", Value: []byte{}}, {Key: "null"}},
		})
		x.offset++
	}
	return x
}

func letter(from record.Partition, record *record.Record) string {
	return fmt.Sprintf("%v %#v", from, *record)
}

type receiverSink struct {
	*driver
	x *shuffler
}

func (s receiverSink) Reject(from record.Partition, record *record.Record, why record.Rejection) {
	s.x.letters = append(s.x.letters, letter(from, record))
	s.x.Reject(from, record, why)
}

func (x *shuffler) send(source int) {
	records := x.unread[source][:min(len(x.unread[source]), x.random.IntN(1<<x.random.IntN(7)+1))]
	progress := x.worker.Send(x.senders[source], x.sources[source], records, clock, x.driver)
	x.counts.Add(progress.Counts)
	x.unread[source] = x.unread[source][progress.Records:]
	if x.random.IntN(2) == 0 {
		x.commit(source)
	}
}

// commit takes the given source, and some of the others.
func (x *shuffler) commit(source int) {
	var parcels []exchange.Parcel
	for i, sender := range x.senders {
		if i == source || x.random.IntN(3) == 0 {
			parcels = append(parcels, sender.Take())
			x.senders[i] = exchange.NewSender(x.shape, i)
			testbed.Must(x.t, x.senders[i].Restore(sender.AppendChanges(nil)))
		}
	}
	for _, r := range x.packer.Pack(parcels) {
		x.topic[r.Partition] = append(x.topic[r.Partition], record.Record{Value: r.Value})
		if len(r.Value) > x.shape.RecordBytes {
			x.t.Errorf("a record has %d bytes, over the limit of %d", len(r.Value), x.shape.RecordBytes)
		}
	}
}

func (x *shuffler) receive(partition int) (busy bool) {
	d := x.receivers[partition]
	d.worker.SetLimit(1 << x.random.IntN(16))
	progress, err := d.worker.Receive(d.state, x.sources, x.topic[partition], clock, receiverSink{x.driver, x})
	testbed.Must(x.t, err)
	x.counts.Add(progress.Counts)
	x.topic[partition] = x.topic[partition][progress.Records:]
	if x.random.IntN(2) == 0 {
		d.checkpoint()
	}
	return len(x.topic[partition]) > 0 || d.state.Backlog()
}

func (x *shuffler) readInput() *shuffler {
	for slices.ContainsFunc(x.unread, func(records []record.Record) bool { return len(records) > 0 }) {
		x.send(x.random.IntN(len(x.senders)))
		x.receive(x.random.IntN(len(x.receivers)))
	}
	return x
}

// run reads all the input, and then flushes as the service does.
func (x *shuffler) run() *shuffler {
	x.readInput()
	for holds := true; holds; {
		for source := range x.senders {
			x.commit(source)
		}
		holds = false
		for partition, d := range x.receivers {
			for x.receive(partition) {
			}
			size := d.state.Size()
			holds = holds || size.Open+size.Closed+size.Waiting > 0
			for _, sender := range x.senders {
				sender.Raise(exchange.Time{Watermark: d.state.Horizon().Expire, EventWatermark: d.state.Horizon().Expire})
			}
		}
	}
	return x
}

func TestAShuffleChangesNothingWithinTheDelay(t *testing.T) {
	forSeeds(t, 60, func(t *testing.T, random *rand.Rand) {
		s := newScenario(random, true)
		s.lateness = random.IntN(2) * random.IntN(30)
		if random.IntN(2) == 0 {
			// Only these rules give the same sessions for every order of ties.
			s.rules = rules{maxDuration: 1 + random.IntN(60)}
		}
		const columns = "count(*), sum(n), max(p), count(DISTINCT p), close_reason()"
		x := randomShuffler(t, random, s.lines(t), s.settings(columns)...).run()
		want := s.run(t, nil, columns)
		testbed.SameLines(t, slices.Sorted(slices.Values(x.results)), slices.Sorted(slices.Values(want.results)))
		if x.counts != want.counts {
			t.Errorf("counted %v, want %v", x.counts, want.counts)
		}
	})
}

func TestAfterAShuffleEveryEventIsInASessionOrAWholeDeadLetter(t *testing.T) {
	var lateInAll int
	forSeeds(t, 60, func(t *testing.T, random *rand.Rand) {
		s := newLateScenario(random)
		s.delay = s.delay / 8
		s.lateness = s.lateness / 8
		x := randomShuffler(t, random, s.lines(t), s.settings(sessionColumns)...)
		originals := map[string]bool{}
		for source, records := range x.unread {
			for _, record := range records {
				// After a shuffle, ties go by partition and then offset.
				originals[letter(x.sources[source], &record)] = true
				s.events[record.Offset].offset = source<<20 + int(record.Offset)
			}
		}
		x.run()
		if i := slices.IndexFunc(x.letters, func(l string) bool { return !originals[l] }); i >= 0 {
			t.Errorf("no record was %s", x.letters[i])
		}
		accepted := slices.DeleteFunc(s.events, func(e event) bool {
			return e.Hidden || slices.Contains(x.rejected, fmt.Sprint(e.offset%(1<<20), ":late"))
		})
		compareSessions(t, upserted(t, x.results), batchSessions(accepted, s.gap))
		if x.counts.Total() != int64(len(s.events)) || x.counts[engine.Applied] != int64(len(accepted)) {
			t.Errorf("counted %v, of %d with %d accepted", x.counts, len(s.events), len(accepted))
		}
		lateInAll += len(x.letters)
	})
	if lateInAll < 300 {
		t.Errorf("only %d events were late", lateInAll)
	}
}

func TestKeysOfSeveralPartsAndDuplicatesMeetAfterAShuffle(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, random *rand.Rand) {
		var lines []string
		for i := range 300 {
			site := []string{`42`, `"42"`, `null`}[i%3]
			lines = append(lines, fmt.Sprintf(`{"site":%s,"k":%d,"t":%d,"id":%d}`, site, i/3%10, i/3, i/3))
		}
		x := randomShuffler(t, random, lines, "KEY=site,k", "DEDUP_BY=id").run()
		if all := strings.Join(x.results, ""); len(x.results) != 20 || strings.Count(all, `"events":10,`) != 20 || x.counts[engine.Skipped] != 100 {
			t.Errorf("counted %v, and gave %s", x.counts, all)
		}
	})
}

func TestARowTooLargeForTheShuffleIsABadRecord(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	huge := fmt.Sprintf(`{"k":1,"t":9999,"p":%q}`, strings.Repeat("x", 1<<20))
	x := randomShuffler(t, random, []string{huge, line("a", 1)}, "QUERY=SELECT first(p) FROM e GROUP BY k, SESSION('1s')").run()
	testbed.SameLines(t, slices.Concat(x.rejected, x.keys), []string{"0:too_large", "a"})
}

func TestABarriersRecordsDoNotGrowWithTheSources(t *testing.T) {
	const sources, partitions = 200, 50
	var lines []string
	for i := range 20_000 {
		lines = append(lines, line(fmt.Sprint(i), int64(i)))
	}
	x := newShuffler(t, rand.New(rand.NewPCG(1, 0)), sources, 1, "KEY=k").deal(lines)
	shape := x.job.Shape(0, sources, partitions, 1<<20)
	var parcels []exchange.Parcel
	for source, records := range x.unread {
		sender := exchange.NewSender(shape, source)
		x.worker.Send(sender, x.sources[source], records, clock, x)
		parcels = append(parcels, sender.Take())
	}
	if records := exchange.NewPacker(shape).Pack(parcels); len(records) != partitions {
		t.Errorf("%d records", len(records))
	}
}
