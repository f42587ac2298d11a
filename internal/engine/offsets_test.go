package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestAReceiverKeepsItsTimeWhenASourceIsAdded(t *testing.T) {
	settings := []string{"QUERY=SELECT k, sum(n) FROM e GROUP BY k, SESSION('10s')", "WATERMARK_DELAY=0s", "FRAMING=newline"}
	x := newShuffler(t, rand.New(rand.NewPCG(1, 0)), 1, 1, settings...).deal([]string{`{"k":"a","t":100,"n":1}`})
	settle := func() {
		x.readInput()
		for source := range x.senders {
			x.commit(source)
		}
		for x.receive(0) {
		}
	}
	settle()
	receiver := x.receivers[0]
	before := receiver.state.Time()
	x.sources = append(x.sources, record.Partition{Topic: "clicks", Number: 1})
	x.senders = append(x.senders, exchange.NewSender(x.shape, 1))
	x.restart(settings...)
	x.unread = append(x.unread, []record.Record{
		{Value: []byte("{\"k\":\"a\",\"t\":4,\"n\":2}\n{\"k\":\"a\",\"t\":5,\"n\":3}"), Offset: 7, Time: record.NoTime},
	})
	settle()
	if receiver.state.Time() != before || before.EventWatermark != 100e6 {
		t.Errorf("the time went from %v to %v", before, receiver.state.Time())
	}
	testbed.SameLines(t, x.rejected, []string{"7.1:late", "7.2:late"})
	testbed.Mentions(t, x.letters[1], "clicks", "1")
	testbed.SameLines(t, x.driver.letters[1:], []string{`{"_timestamp":"1970-01-01T00:00:05Z","key k":"a","value n":3}`})

	x.unread[1] = []record.Record{{Value: []byte(`{"k":"a","t":105,"n":4}`), Offset: 8, Time: record.NoTime}}
	testbed.Mentions(t, x.run().results[0], `"sum_n":5`)

	fewer := engine.NewPartState(x.job, engine.Part{To: 1, In: new(x.job.Shape(0, 1, 1, 1<<20))}, 0)
	if fewer.Restore(append(receiver.chain, receiver.state.AppendChanges(nil)), slices.Repeat([]plan.Identity{receiver.job.Plan.Identity()}, len(receiver.chain)+1)) == nil {
		t.Error("a checkpoint with more sources than there are was restored")
	}
}

func TestAfterARewindARecordIsReadWholeAndTiesKeepTheirOrder(t *testing.T) {
	settings := []string{"QUERY=SELECT array_agg(n) FROM e GROUP BY k, SESSION('10s')", "FRAMING=newline", "BAD_DATA=fail"}
	rec := func(offset int64, value string) []record.Record {
		return []record.Record{{Value: []byte(value), Offset: offset, Time: record.NoTime}}
	}
	const halfGood, twoMore = `{"k":1,"t":1,"n":1}` + "\n{}", `{"k":1,"t":1,"n":2}` + "\n" + `{"k":1,"t":1,"n":3}`
	for _, offsets := range [][2]int64{{50, 0}, {0, 0}, {50, 90}} {
		from := offsets[0]
		to := offsets[1]
		d := newDriver(t, nil, settings...)
		d.worker.Process(d.state, record.Partition{}, rec(from, halfGood), clock, d)
		d.restart(settings...).state.Rewind(from, to)
		d.offset = to
		testbed.Mentions(t, d.restart(settings...).feed(twoMore).flush().results[0], "[1,2,3]")

		x := newShuffler(t, rand.New(rand.NewPCG(1, 0)), 1, 1, settings...)
		x.worker.Send(x.senders[0], x.sources[0], rec(from, halfGood), clock, x)
		x.senders[0].Rewind(from, to)
		x.commit(0)
		x.unread[0] = rec(to, twoMore)
		testbed.Mentions(t, x.run().results[0], "[1,2,3]")
	}
}
