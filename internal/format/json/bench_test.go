package json_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
)

func BenchmarkDecode(b *testing.B) {
	formattest.BenchmarkDecode(b, "json", format.Encoding{}, formattest.EventJSON)
}

// variations change the members of a click into those that other producers write.
var variations = map[string]func(random *rand.Rand, members []string) []string{
	"plain": func(_ *rand.Rand, members []string) []string { return members },
	"spaced": func(_ *rand.Rand, members []string) []string {
		return strings.Split(strings.ReplaceAll(strings.Join(members, "\x00 "), `":`, `": `), "\x00")
	},
	"optional": func(random *rand.Rand, members []string) []string {
		return slices.DeleteFunc(members, func(string) bool { return random.IntN(5) == 0 })
	},
	"types": func(random *rand.Rand, members []string) []string {
		eventType := random.IntN(6)
		for i := 4; i < len(members); i++ {
			members[i] = fmt.Sprintf(`"t%d_%s`, eventType, members[i][1:])
		}
		return members
	},
	"shuffled": func(random *rand.Rand, members []string) []string {
		random.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		return members
	},
	"nested": func(random *rand.Rand, members []string) []string {
		items := strings.Repeat(`{"sku":"a-17","price":-1.25e2,"tags":["x",null]},`, random.IntN(3))
		return append(members[:4], `"context":{"page":{`+members[4]+`},"items":[`+items+`{}]}`)
	},
	"maps": func(random *rand.Rand, members []string) []string {
		return append(members[:7], fmt.Sprintf(`"flags":{"f%d":true},"test_%d":1`, random.Int32(), random.Int32()))
	},
	"escaped": func(_ *rand.Rand, members []string) []string {
		members[1] = strings.Replace(members[1], "user-", "usér-", 1)
		members[4] = strings.ReplaceAll(members[4], "/", `\/`)
		members[5] = `"title":"日本語のページの題名 \"quoted\"","city":"\u041c\u043e\u0441\u043a\u0432\u0430"`
		return members
	},
}

// variedClicks returns the benchmarks' events under a variation.
func variedClicks(name string) (texts [][]byte) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, event := range formattest.Events() {
		var members []string
		for _, field := range event {
			members = append(members, fmt.Sprintf("%q:%#v", field.Name, field.Value))
		}
		texts = append(texts, []byte("{"+strings.Join(variations[name](random, members), ",")+"}"))
	}
	return texts
}

func BenchmarkShapes(b *testing.B) {
	for name := range variations {
		b.Run(name, func(b *testing.B) { benchmarkTexts(b, variedClicks(name), "user_id ts type") })
	}
}

func BenchmarkRealEvents(b *testing.B) {
	for name, paths := range map[string]string{
		"apache_access":   "client time bytes",
		"arroyo_cars":     "driver_id timestamp event_type",
		"nasa_http":       "host time bytes",
		"online_retail":   "CustomerID InvoiceDate UnitPrice",
		"wikipedia_edits": "user time delta page",
	} {
		b.Run(name, func(b *testing.B) { benchmarkTexts(b, realEvents(b, name), paths) })
	}
}

func realEvents(b *testing.B, name string) [][]byte {
	packed, err := os.ReadFile("../../../../shared/data/" + name + ".jsonl.gz")
	if err != nil {
		b.Skip("needs the real events in ../shared")
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		b.Fatal(err)
	}
	text, err := io.ReadAll(io.LimitReader(reader, 2<<20))
	if err != nil {
		b.Fatal(err)
	}
	return bytes.Split(text[:bytes.LastIndexByte(text, '\n')], []byte("\n"))
}

func benchmarkTexts(b *testing.B, texts [][]byte, paths string) {
	var records []record.Record
	fetched := bytes.Join(texts, nil)
	for _, text := range texts {
		records = append(records, record.Record{Value: fetched[:len(text)]})
		fetched = fetched[len(text):]
	}
	d := decode.NewDecoder(format.Input{}, formattest.Fields(strings.Fields(paths)...))
	quickest := time.Hour // Other processes slow most rounds down.
	for b.Loop() {
		began := time.Now()
		for batch := range slices.Chunk(records, 1024) {
			if _, unread, _ := d.Decode(record.Partition{}, batch); len(unread) > 0 {
				b.Fatal(unread[0])
			}
		}
		quickest = min(quickest, time.Since(began))
	}
	b.ReportMetric(float64(quickest.Nanoseconds())/float64(len(records)), "ns/event")
}
