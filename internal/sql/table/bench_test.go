package table

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

const benchRows = 1_000_000

// benchShape says how the rows of a benchmark's table are told apart.
type benchShape struct {
	name, table, key string
	// Record i has the Kafka key i%kafkaKeys, and the field i%values.
	kafkaKeys, values int
}

var benchShapes = []benchShape{
	{"file", "p.jsonl", "sku", benchRows, benchRows},
	{"topic by key", "p", "_key", benchRows, benchRows},
	{"topic by field", "p", "sku", benchRows, benchRows},
	{"versions of one key", "p", "_key", 1, 1},
	{"rows with one value", "p", "sku", benchRows, 1},
}

func skuOf(i int) string { return fmt.Sprintf("sku-%07d", i) }

func (s benchShape) records() []record.Record {
	records := make([]record.Record, benchRows)
	for i := range records {
		text := fmt.Sprintf(`{"sku":%q,"category":"kind-%d","price":%d}`, skuOf(i%s.values), i%50, i%1000)
		records[i] = recordAt(int64(i), skuOf(i%s.kafkaKeys), text)
	}
	return records
}

func BenchmarkLoad(b *testing.B) {
	for _, shape := range benchShapes {
		b.Run(shape.name, func(b *testing.B) {
			records := shape.records()
			table := newTable(shape.table, shape.key, "category price")
			for b.Loop() {
				load(b, table, records...)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*benchRows), "ns/row")
			b.ReportMetric(float64(table.Stats().Bytes)/benchRows, "B/row")
		})
	}
}

func BenchmarkLookup(b *testing.B) {
	const batchRows = 1024
	for _, shape := range benchShapes {
		b.Run(shape.name, func(b *testing.B) {
			table := newTable(shape.table, shape.key, "category price")
			load(b, table, shape.records()...)

			random := rand.New(rand.NewPCG(1, 0))
			batches := make([]*reader, 512)
			for i := range batches {
				events := make([]event, batchRows)
				for row := range events {
					key := value.String(skuOf(random.IntN(shape.values)))
					events[row] = event{at: random.Int64N(benchRows), key: []value.Value{key}}
				}
				batches[i] = newReader(table)
				batches[i].load(events)
			}

			r := newReader(table)
			for i := 0; b.Loop(); i++ {
				r.scope.Begin(batchRows)
				r.columns.Eval(batches[i%len(batches)].inputs, batchRows)
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*batchRows), "ns/event")
		})
	}
}
