package admin

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// The bed produces to its input, which therefore serves as the output.
func TestEachLiveRowIsFoundOnceWithinTheMemory(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		const (
			keys    = 60
			maxRows = 16
		)
		b.CreateTopic(b.Input, 1, nil)
		result := func(number int) *kgo.Record {
			id := fmt.Sprintf("%032x", number)
			return kgo.KeyStringRecord(id, `{"_id":"`+id+`"}`)
		}
		var records []*kgo.Record
		for number := range 2 * keys {
			records = append(records, result(number%keys))
		}
		for number := range keys / 2 {
			records = append(records, &kgo.Record{Key: result(number).Key})
		}
		b.Produce(records...)
		abort(b, result(keys))

		pipe, _, err := pipeline.Load(b.Environ("INPUT_TOPICS=unused", "OUTPUT_TOPIC="+b.Input, "OUTPUT_MODE=upsert"))
		testbed.Must(t, err)
		servers, err := Connect(pipe, slog.New(slog.DiscardHandler))
		testbed.Must(t, err)
		defer servers.Close()
		results := &oldResults{servers: servers, from: alwaysStarted, maxRows: maxRows}

		var found, want []string
		testbed.Must(t, results.eachShare(t.Context(), func(_ record.Partition, rows map[string]row) error {
			if len(rows) > maxRows {
				t.Errorf("a share has %d rows", len(rows))
			}
			found = slices.AppendSeq(found, maps.Keys(rows))
			return nil
		}))
		for number := keys / 2; number < keys; number++ {
			want = append(want, string(result(number).Key))
		}
		slices.Sort(found)
		testbed.SameLines(t, found, want)
	})
}

func abort(b *testbed.Bed, r *kgo.Record) {
	ctx := b.T.Context()
	client, err := kgo.NewClient(kgo.SeedBrokers(b.Kafka), kgo.TransactionalID(b.Group), kgo.DefaultProduceTopic(b.Input))
	testbed.Must(b.T, err)
	defer client.Close()
	testbed.Must(b.T, client.BeginTransaction())
	testbed.Must(b.T, client.ProduceSync(ctx, r).FirstErr())
	testbed.Must(b.T, client.EndTransaction(ctx, kgo.TryAbort))
}
