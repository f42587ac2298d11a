package json_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/formattest"
	"github.com/sessionizer/sessionizer/internal/format/json"
)

func oneRow(values ...value.Value) column.Batch {
	columns := column.New(len(values))
	for i, v := range values {
		columns[i].Append(v)
	}
	return columns
}

func TestAResultHasItsColumnsAndThenItsStamp(t *testing.T) {
	results := format.NewResults([]string{"n", `a"b`})
	results.Columns = oneRow(value.Int(1), value.Null)
	stamp := &format.Stamp{End: 1e6, ID: format.ID{0xab}, Time: 2e6, HasWindow: true, HasID: true}
	pane := format.Pane{Index: 3, Timing: "late", Replaces: []format.ID{{1}, {2}}}
	zeros := strings.Repeat("00", 15)
	wantPane := `"_pane":{"index":3,"timing":"late","replaces":["01` + zeros + `","02` + zeros + `"]}}`
	want := `{"n":1,"a\"b":null,"window":{"start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:01Z"},` +
		`"_id":"ab` + zeros + `","_timestamp":"1970-01-01T00:00:02Z",` + wantPane

	results.Add(0, stamp)
	results.AddPane(pane)
	pane.Retraction = true
	results.Add(0, stamp)
	results.AddPane(pane)

	if got := json.AppendResult(nil, results, 0); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got := json.AppendResult(nil, results, 1); string(got) != "{"+wantPane {
		t.Errorf("the retraction is %s", got)
	}
}

func TestColumnsReplaceTheMembersOfAWholeRecord(t *testing.T) {
	results := format.NewResults([]string{"", "n"})
	results.Columns = oneRow(value.JSON(`{"a": [ 1 ],"\u006e":2,"_timestamp":3}`), value.Int(4))
	results.Add(0, &format.Stamp{})
	got := json.AppendResult(nil, results, 0)
	if want := `{"a":[1],"n":4,"_timestamp":"1970-01-01T00:00:00Z"}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAJSONSchemaIsClosedUnlessMembersAreUnknown(t *testing.T) {
	times := format.ArrayOf(format.TypeOf(value.KindTime))
	object := format.ObjectOf(formattest.Member("ts", times), formattest.Member("x", nil))
	const start = `{"$schema":"http://json-schema.org/draft-07/schema#","type":"object","properties":{` +
		`"ts":{"type":["array","null"],"items":{"type":["string","null"],"format":"date-time"}},"x":{}}`

	for encoder, want := range map[json.PlainEncoder]string{
		{}:                         "",
		{Type: object}:             start + `,"additionalProperties":false}`,
		{Type: object, Open: true}: start + "}",
	} {
		if got := encoder.Schema(); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestABatchIsWrittenAsItsValuesAreOneByOne(t *testing.T) {
	for seed := range uint64(150) {
		results := formattest.RandomResults(seed)
		records := format.Records{Prefix: []byte("#")}
		json.PlainEncoder{}.Encode(&records, results)
		var lines strings.Builder
		for i := range results.Len() {
			object := results.Object(i)
			want := object.JSON()
			lines.WriteString(want + "\n")
			got, err := records.At(i)
			if string(got) != "#"+want || err != nil || string(json.AppendResult(nil, results, i)) != want {
				t.Fatalf("seed %d: got %s, %v; want %s", seed, got, err, want)
			}
		}
		if got := json.AppendLines(nil, results); string(got) != lines.String() {
			t.Fatalf("seed %d: the lines are %s", seed, got)
		}
	}
}

func BenchmarkEncode(b *testing.B) { formattest.BenchmarkEncoder(b, json.PlainEncoder{}) }
