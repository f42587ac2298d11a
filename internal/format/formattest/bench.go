package formattest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
)

// EventField is one field of a benchmark's event. Its value is a string, an int, a float64 or a bool.
type EventField struct {
	Name  string
	Value any
}

// Events returns a thousand clicks, the same on every call. All have the same fields in the same order.
func Events() [][]EventField {
	random := rand.New(rand.NewPCG(1, 0))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }

	events := make([][]EventField, 1000)
	for i := range events {
		events[i] = []EventField{
			{"event_id", fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64())},
			{"user_id", fmt.Sprint("user-", random.IntN(100_000))},
			{"ts", 1700000000000 + random.IntN(1e9)},
			{"type", pick("view", "click", "purchase")},
			{"url", fmt.Sprint("https://shop.example/products/", random.IntN(10_000))},
			{"referrer", "https://search.example/?q=" + pick("shoes", "hats", "umbrellas")},
			{"user_agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0"},
			{"country", pick("DE", "FR", "US")},
			{"device", pick("phone", "desktop")},
			{"campaign", pick("spring", "newsletter")},
			{"status", 200},
			{"bytes", random.IntN(100_000)},
			{"latency", random.IntN(500)},
			{"price", float64(random.IntN(10_000)) / 100},
			{"logged_in", random.IntN(2) == 0},
		}
	}
	return events
}

// EventJSON writes an event as JSON.
func EventJSON(event []EventField) []byte {
	text := []byte("{")
	for _, f := range event {
		text = fmt.Appendf(format.Separate(text), "%q:%#v", f.Name, f.Value)
	}
	return append(text, '}')
}

// BenchmarkDecode measures reading three fields, and then five, from the Events as encode writes them.
func BenchmarkDecode(b *testing.B, name string, e format.Encoding, encode func([]EventField) []byte) {
	var records []record.Record
	for _, event := range Events() {
		records = append(records, record.Record{Value: encode(event)})
	}

	paths := []string{"user_id", "ts", "type", "url", "price"}
	for _, count := range []int{3, 5} {
		b.Run(fmt.Sprintf("%d fields/%s", count, name), func(b *testing.B) {
			d := decode.NewDecoder(format.Input{Value: e}, Fields(paths[:count]...))
			for b.Loop() {
				if _, unread, _ := d.Decode(record.Partition{}, records); len(unread) > 0 {
					b.Fatal(unread[0])
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records)), "ns/event")
		})
	}
}
