package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestOneBadEventDoesNotLoseItsNeighbours(t *testing.T) {
	const a, b, prefix = `{"t":1,"k":"a"}`, `{"t":1,"k":"b,]\"}"}`, "\x00\x00\x00\x00\n"
	both := []string{`"a"`, `"b,]\"}"`}
	for _, c := range []struct {
		framing, record string
		keys, rejected  []string
	}{
		{"newline", a + "\n" + b, both, nil},
		{"newline", "\uFEFF" + a + "\r\n\r\n" + b + "\r\n", both, nil},
		{"newline", prefix + a + "\n" + b, both, nil},
		{"newline", a + "\n{\"t\":\n[1]\n" + b, both, []string{"0.2:invalid_json", "0.3:not_an_object"}},
		{"newline", " \n", nil, nil},
		{"newline", strings.Repeat("{}\n", format.MaxEvents+1), nil, []string{"0:too_large"}},
		{"array", "[" + a + "," + b + "]", both, nil},
		{"array", "\uFEFF[\n  " + a + ",\n  " + b + "\n]\n", both, nil},
		{"array", prefix + "[" + a + "," + b + "]", both, nil},
		{"array", "[" + a + `,{"t":oops},7,{"k":1},` + b + "]", both, []string{"0.2:invalid_json", "0.3:not_an_object", "0.4:bad_time"}},
		{"array", "[" + a + "," + b + `,{"t":1,"k`, both, []string{"0.3:invalid_json", "0.4:invalid_json"}},
		{"array", a, both[:1], nil},
		{"array", "[]", nil, nil},
		{"array", "[" + strings.Repeat("{},", format.MaxEvents) + "{}]", nil, []string{"0:too_large"}},
	} {
		d := newDriver(t, nil, "FRAMING="+c.framing, "QUERY=SELECT k FROM e").feed(c.record)
		var keys []string
		for _, result := range d.results {
			keys = append(keys, strings.TrimSuffix(strings.TrimPrefix(stamp.ReplaceAllString(result, ""), `{"k":`), "}"))
		}
		if !slices.Equal(keys, c.keys) || !slices.Equal(d.rejected, c.rejected) || d.counts.Total() != int64(max(1, len(keys)+len(d.rejected))) {
			t.Errorf("%.80q gave %v, rejected %.5v, and counted %v", c.record, keys, d.rejected, d.counts)
		}
	}
}

// packings put events in records. The first reads each as it is.
var packings = []struct {
	framing, from string
	wraps         []string // from the inside out; the events go between the first and the last, with the second between them
}{
	{"", "(SELECT * FROM e)", nil},
	{"newline", "e", []string{"|\n|"}},
	{"array", "e", []string{"[|,|]"}},
	{"", "(SELECT x.* FROM e, UNNEST(a) AS x)", []string{`{"a":[|,|]}`}},
	{"newline", "(SELECT y.* FROM e, UNNEST(a) AS x, UNNEST(x) AS y)", []string{"[|,|]", `{"a":[|,|]}`, "|\n|"}},
}

func pack(random *rand.Rand, lines []string, wraps []string, most int) []string {
	for _, wrap := range wraps {
		var packed []string
		for parts := strings.Split(wrap, "|"); len(lines) > 0; {
			n := min(len(lines), 1+random.IntN(most))
			packed = append(packed, parts[0]+strings.Join(lines[:n], parts[1])+parts[2])
			lines = lines[n:]
		}
		lines = packed
	}
	return lines
}

// numbered returns events with ties, some of them late and some bad.
func numbered(random *rand.Rand, n int) (lines []string) {
	for i := range n {
		at := fmt.Sprint(100 + i/8 - random.IntN(10)/9*random.IntN(50))
		if random.IntN(30) == 0 {
			at = "null"
		}
		lines = append(lines, fmt.Sprintf(`{"k":%d,"t":%s,"n":%d}`, random.IntN(20), at, i))
	}
	return lines
}

func packedJob(packing int) []string {
	return []string{
		"FRAMING=" + packings[packing].framing, "TIME=",
		"QUERY=SELECT k, array_agg(n), first(n) FROM " + packings[packing].from + " GROUP BY k, SESSION(t, '2s')",
	}
}

// The small limits of a random driver stop batches, and so put checkpoints, inside records.
func TestPackedEventsGiveWhatTheyGiveAlone(t *testing.T) {
	forSeeds(t, 20, func(t *testing.T, random *rand.Rand) {
		lines := numbered(random, 600)
		want := newDriver(t, nil, packedJob(0)...).feed(lines...).flush()
		for i, p := range packings {
			got := newDriver(t, random, packedJob(i)...).feed(pack(random, lines, p.wraps, 1<<random.IntN(7))...).flush()
			testbed.SameLines(t, got.results, want.results)
			testbed.SameLines(t, got.letters, want.letters)
			if got.counts != want.counts || want.counts[engine.Late] == 0 || want.counts[engine.Bad] == 0 {
				t.Errorf("counted %v, want %v", got.counts, want.counts)
			}
		}
	})
}

// A large header is copied for each event, and so ends the sources' batches inside records.
func TestPackedEventsKeepTheirOriginsThroughAShuffle(t *testing.T) {
	var late int
	forSeeds(t, 4, func(t *testing.T, random *rand.Rand) {
		lines := numbered(random, 2000)
		for i, p := range packings[1:] {
			records := pack(random, lines, p.wraps, 1000)
			direct := newDriver(t, nil, append(packedJob(i+1), "WATERMARK_DELAY=1h")...).feed(records...).flush()
			for _, delay := range []string{"1h", "0s"} {
				x := newShuffler(t, random, 1, 2, append(packedJob(i+1), "WATERMARK_DELAY="+delay)...).deal(records)
				for r := range x.unread[0] {
					x.unread[0][r].Headers[0].Value = make([]byte, 6<<10)
				}
				x.run()
				if delay == "1h" {
					testbed.SameLines(t, slices.Sorted(slices.Values(x.results)), slices.Sorted(slices.Values(direct.results)))
				}
				for l, rejected := range x.rejected {
					var offset, event int
					_, err := fmt.Sscanf(rejected, "%d.%d:", &offset, &event)
					testbed.Must(t, err)
					if nth := strings.Split(records[offset], `{"k"`)[event]; !strings.HasPrefix(`{"k"`+nth, x.driver.letters[l]) {
						t.Fatalf("%s holds %s, and that event is %s", rejected, x.driver.letters[l], nth)
					}
				}
				late += int(x.counts[engine.Late])
				if x.counts.Total() != int64(len(lines)) {
					t.Errorf("counted %v", x.counts)
				}
			}
		}
	})
	if late < 100 {
		t.Errorf("only %d events were late", late)
	}
}

func TestFailStopsInsideARecordAndALaterRunGoesOnThere(t *testing.T) {
	settings := []string{"FRAMING=array", "QUERY=SELECT n FROM e"}
	records := []record.Record{{Value: []byte(`[{"t":1,"n":1},{"n":2},{"t":1,"n":3}]`), Time: record.NoTime}}
	d := newDriver(t, nil, append(settings, "BAD_DATA=fail")...)
	for range 2 {
		progress := d.worker.Process(d.state, record.Partition{}, records, clock, d)
		if progress.Records != 0 || progress.Failed == nil || !strings.HasPrefix(progress.Failed.Detail, "in its event 2:") || len(d.results) != 1 {
			t.Fatalf("got %+v and %v", progress, d.results)
		}
	}
	d.restart(settings...).feedRecords(records...)
	if len(d.results) != 2 || !strings.HasPrefix(d.results[1], `{"n":3,`) || !slices.Equal(d.rejected, []string{"0.2:bad_time"}) {
		t.Errorf("got %v and %v", d.results, d.rejected)
	}
}

func TestTheLargestArraysAreSplit(t *testing.T) {
	array := func(n int) string { return `{"t":1,"a":[` + strings.Repeat("1,", n-1) + "1]}" }
	d := newDriver(t, nil, "QUERY=SELECT sum(x) FROM e, UNNEST(a) AS x GROUP BY TUMBLE('1s')").feed(array(format.MaxEvents), array(format.MaxEvents+1)).flush()
	testbed.Mentions(t, fmt.Sprint(d.results, d.rejected), `[{"sum_x":100000,`, "[1:too_large]")
}

func TestALookAtTheEnvelopeDoesNotCopyItForEachElement(t *testing.T) {
	const elements = 5000
	rec := record.Record{Value: []byte(`{"t":1,"body":"{\"site\":1,\"a\":[` + strings.Repeat("1,", elements-1) + `1]}"}`), Time: record.NoTime}
	for _, sql := range []string{
		"SELECT max(parse_json(body).site), max(x * length(body)) FROM e, UNNEST(parse_json(body).a) AS x GROUP BY TUMBLE('1s')",
		"SELECT max(parse_json(f(body)).site) FROM e, UNNEST(parse_json(f(body)).a) AS x GROUP BY TUMBLE('1s')",
	} {
		d := new(probe).driver(t, nil, sql)
		if progress := d.worker.Process(d.state, record.Partition{}, []record.Record{rec}, clock, d); progress.Counts[engine.Applied] != elements {
			t.Errorf("one batch of %s gave %+v", sql, progress)
		}
	}
}

func TestARecordThatChangesWhileHalfReadIsBad(t *testing.T) {
	const query = "QUERY=SELECT x FROM e, UNNEST(a) AS x"
	for _, c := range []struct{ framing, first, again, want string }{
		{"", `{"a":[{"t":1},{},{"t":1}]}`, `{"a":[{"t":1}]}`, "0:not_an_array"},
		{"", `{"a":[{"t":1},{},{"t":1}]}`, `{"a":`, "0:invalid_json"},
		{"array", `[{"a":[{"t":1}]},{"a":[{}]}]`, `{"a":[{"t":1}]}`, "0:not_an_array"},
	} {
		d := newDriver(t, nil, query, "TIME=x.t", "FRAMING="+c.framing, "BAD_DATA=fail")
		d.worker.Process(d.state, record.Partition{}, []record.Record{{Value: []byte(c.first), Time: record.NoTime}}, clock, d)
		testbed.SameLines(t, d.restart(query, "TIME=x.t").feed(c.again, `{"a":[{}]}`).rejected, []string{c.want, "1.1:bad_time"})
	}
}
