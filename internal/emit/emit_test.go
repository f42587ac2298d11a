package emit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

var (
	clicks = record.Partition{Topic: "clicks", Number: 3}
	late   = record.Rejection{Reason: record.Late, Detail: "by a minute"}
)

func headersOf(r kgo.Record) string {
	var texts []string
	for _, h := range r.Headers {
		texts = append(texts, strings.TrimPrefix(h.Key, headerPrefix)+"="+string(h.Value))
	}
	return strings.Join(texts, " ")
}

func TestAnOutboxKeepsResultsInOrderAcrossBlocks(t *testing.T) {
	var (
		outbox Outbox
		want   []string
	)
	describe := func(key, value []byte) string {
		return fmt.Sprintf("%q %v %q %v", key, key == nil, value, value == nil)
	}
	for i := range 300 {
		key := [][]byte{nil, {}, []byte("ada")}[i%3]
		value := []byte(strings.Repeat("v", i*i%(2*blockBytes)))
		if i%7 == 1 {
			value = nil
			outbox.AddTombstone(key)
		} else {
			outbox.AddResult(key, value)
		}
		want = append(want, describe(key, value))
	}

	var got []string
	for key, value := range outbox.Results() {
		got = append(got, describe(key, value))
	}
	if !slices.Equal(got, want) || outbox.ResultCount() != 257 {
		t.Errorf("the outbox gives %d records, and counts %d results", len(got), outbox.ResultCount())
	}

	outbox.Release()
	for range outbox.Results() {
		t.Fatal("a released outbox still has results")
	}
}

func TestADeadLetterIsACopyThatNamesItsOrigin(t *testing.T) {
	rejected := record.Record{
		Key:     []byte("ada"),
		Value:   []byte("{}"),
		Headers: []record.Header{{Key: "trace", Value: []byte("7")}},
		Offset:  12,
		Event:   2,
		Time:    5_000_000,
	}
	var outbox Outbox
	outbox.AddDeadLetter(clicks, &rejected, late)
	outbox.AddRefusedResult(clicks, nil, []byte("{}"), late)
	clear(rejected.Value)
	clear(rejected.Headers[0].Value)

	const origin = "reason=late detail=by a minute topic=clicks partition=3"
	for i, want := range []string{"trace=7 " + origin + " offset=12 event=2 timestamp=5000", origin} {
		letter := outbox.letters[i]
		if got := headersOf(letter.Record); got != want || string(letter.Value) != "{}" {
			t.Errorf("letter %d has the value %q and the headers %s", i, letter.Value, got)
		}
	}
}

func TestADeadLetterFitsEveryLimitThatItsOriginFits(t *testing.T) {
	long := []byte(strings.Repeat("é", 200))
	rejected := record.Record{Key: long, Value: long, Headers: []record.Header{{Key: "trace", Value: long}}}
	letter := newDeadLetter(clicks, &rejected, record.Rejection{Reason: record.Late, Detail: string(long)})
	whole := headersOf(letter.Record)

	for limit := 250; limit < 2000; limit++ {
		got, cut := letter.within(limit)
		headers := headersOf(got)
		switch {
		case recordBytes(&got) > limit || cut != (recordBytes(&letter.Record) > limit):
			t.Fatalf("within %d bytes the letter has %d, and cut is %v", limit, recordBytes(&got), cut)
		case cut != strings.Contains(headers, "truncated=400") || !strings.Contains(headers, "partition=3 offset=0"):
			t.Fatalf("within %d bytes the headers are %s", limit, headers)
		case !utf8.ValidString(headers):
			t.Fatalf("within %d bytes the detail ends inside a character", limit)
		case len(got.Value) > 0 && len(got.Key) < len(long):
			t.Fatalf("within %d bytes the key was cut before the value", limit)
		}
	}
	if headersOf(letter.Record) != whole {
		t.Error("cutting the letter has changed the original")
	}
}

func TestALimitIsLoweredUntilItCanGoNoLower(t *testing.T) {
	p := NewProducer(Options{BatchBytes: map[string]int32{"out": 4096}})
	for _, step := range []struct {
		told, want int32
		lowered    bool
	}{{3000, 3000, true}, {0, 1500, true}, {9000, 750, true}, {0, 512, true}, {0, 512, false}} {
		if lowered := p.Lower("out", step.told); lowered != step.lowered || p.batchBytes("out") != step.want {
			t.Fatalf("the limit is %d and lowered is %v, want %+v", p.batchBytes("out"), lowered, step)
		}
	}
}

func TestAnEncoderTellsEmptyTextFromATombstone(t *testing.T) {
	page := format.Member{Name: "page", Type: format.TypeOf(value.KindString)}
	encoder := NewEncoder(Encoding{}, Encoding{Encoder: format.TextEncoder{Type: format.ObjectOf(page)}})
	pages := []value.Value{value.String(""), value.Null, value.String(""), value.String("/")}
	results := format.NewResults([]string{"page"})
	for row, v := range pages {
		results.Columns[0].Append(v)
		results.Add(row, &format.Stamp{})
	}

	records := encoder.Values(results)
	for i, want := range pages {
		got, err := records.At(i)
		if err != nil || string(got) != want.Text || (got == nil) != want.IsNull() {
			t.Errorf("%v gives %#v, %v", want, got, err)
		}
	}
}

func TestAKeyIsEncodedAfterItsPrefix(t *testing.T) {
	encoder := NewEncoder(Encoding{Encoder: json.PlainEncoder{}, Prefix: []byte("#")}, Encoding{})
	for text, want := range map[string]string{`a"b`: `#{"key":"a\"b"}`, "": `#{"key":""}`} {
		if got := encoder.Key([]byte(text)); string(got) != want {
			t.Errorf("the key %q gives %s, want %s", text, got, want)
		}
	}
	if got := encoder.Key(nil); got != nil {
		t.Errorf("no key gives %s", got)
	}
}
