package protobuf

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

var eventFields = strings.Fields("event_id user_id ts type url referrer user_agent country device campaign status bytes latency price logged_in")

func event(random *rand.Rand) []any {
	pick := func(words string) string { return strings.Fields(words)[random.IntN(len(strings.Fields(words)))] }
	return []any{
		fmt.Sprintf("%016x%016x", random.Uint64(), random.Uint64()), fmt.Sprint("user-", random.IntN(100_000)), 1700000000000 + random.IntN(1e9),
		pick("view click purchase"), fmt.Sprint("https://shop.example/products/", random.IntN(10_000)), "https://search.example/?q=" + pick("shoes hats umbrellas"),
		"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/120.0", pick("DE FR US"), pick("phone desktop"), pick("spring newsletter"),
		200, random.IntN(100_000), random.IntN(500), float64(random.IntN(10_000)) / 100, random.IntN(2) == 0,
	}
}

// BenchmarkDecode reads the same fields of the same events as JSON and as Protobuf.
func BenchmarkDecode(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 0))
	records := map[string][]record.Record{}
	source := proto3 + "message M {"
	for i, v := range event(random) {
		name := map[string]string{"string": "string", "int": "int64", "float64": "double", "bool": "bool"}[fmt.Sprintf("%T", v)]
		source += fmt.Sprintf("%s %s = %d;", name, eventFields[i], i+1)
	}
	for range 1000 {
		text := []byte("{")
		fields := []any{}
		for i, v := range event(random) {
			text = fmt.Appendf(format.Separate(text), "%q:%#v", eventFields[i], v)
			if yes, ok := v.(bool); ok {
				v = map[bool]int{true: 1}[yes]
			}
			fields = append(fields, i+1, v)
		}
		for name, data := range map[string][]byte{"json": append(text, '}'), "protobuf": wire(fields...)} {
			records[name] = append(records[name], record.Record{Value: data})
		}
	}
	encodings := map[string]format.Encoding{"protobuf": {Format: format.Protobuf, Schema: messageM(b, source+"}")}}
	for _, count := range []int{3, 5} {
		for _, name := range []string{"json", "protobuf"} {
			b.Run(fmt.Sprintf("%d fields/%s", count, name), func(b *testing.B) {
				d := decode.NewDecoder(format.Input{Value: encodings[name]}, formattest.Fields([]string{"user_id", "ts", "type", "url", "price"}[:count]...))
				for b.Loop() {
					if _, unread, _ := d.Decode(record.Partition{}, records[name]); len(unread) > 0 {
						b.Fatal(unread[0])
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(records[name])), "ns/event")
			})
		}
	}
}
