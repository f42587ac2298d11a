package preview

import (
	"encoding/json"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/pipeline/notice"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// printed returns what a Printer makes of some events' results. It flushes at each empty event.
func printed(
	t *testing.T,
	printer func(*strings.Builder, *engine.Job) Printer,
	events []string,
	settings ...string,
) string {
	t.Helper()
	cfg, _, err := pipeline.Load(testbed.Environ(append(settings, "TIME=t", "WATERMARK_DELAY=5s")...))
	testbed.Must(t, err)
	var out strings.Builder
	partition := record.Partition{Topic: "c"}
	in := &input{partitions: []record.Partition{partition}, ends: broker.Offsets{partition: int64(len(events))}}
	options := Options{Printer: printer(&out, &cfg.Job), UntilEnd: true, Flush: true}
	r, err := newRunner(cfg, in, options, notice.New(slog.New(slog.DiscardHandler)))
	testbed.Must(t, err)

	for i, event := range events {
		records := []record.Record{{Value: []byte(event), Offset: int64(i), Time: record.NoTime}}
		r.set.Push(partition, &record.Slice{Records: records}, time.Now())
		for r.busy() {
			_, err := r.advance()
			testbed.Must(t, err)
		}
		if event == "" {
			testbed.Must(t, r.flushPrinter())
		}
	}
	testbed.Must(t, r.flushPrinter())
	return out.String()
}

func tableOf(width int) func(*strings.Builder, *engine.Job) Printer {
	return func(out *strings.Builder, job *engine.Job) Printer {
		return NewTable(out, job, func() (int, int) { return width, 24 })
	}
}

func sameText(t *testing.T, got, want string) {
	t.Helper()
	if got != want[1:] {
		t.Errorf("got\n%swant%s", got, want)
	}
}

func TestTheTableShowsWindowsAndPanes(t *testing.T) {
	events := []string{`{"u":"ada","t":0}`, `{"u":"日本","t":200}`, `{"u":"ada","t":30}`, `{"u":"ada","t":20}`}
	sameText(
		t,
		printed(
			t,
			tableOf(80),
			events,
			"ALLOWED_LATENESS=1h",
			"QUERY=SELECT u, count(*) AS n FROM c GROUP BY u, SESSION('1m') HAVING n < 3",
		),
		`
u     n  window (UTC)                _id     _pane
----  -  --------------------------  ------  --------------
ada   1  1970-01-01 00:00:00 +1m     7d3ec2  on_time 0
ada   2  1970-01-01 00:00:00 +1m30s  7d3ec2  late 1
                                             removes 7d3ec2
日本  1  1970-01-01 00:03:20 +1m     54163b  on_time 0
`,
	)
}

func TestTheTableLearnsTheColumnsOfAStar(t *testing.T) {
	events := []string{`{"t":1,"window":{"a": 1}}`, "", `{"t":2,"window":null}`, "", `{"t":3,"_pane":"mine"}`}
	sameText(t, printed(t, tableOf(80), events, "QUERY=SELECT * FROM c"), `
t  window   _timestamp
-  -------  -----------------------
1  {"a":1}  1970-01-01 00:00:01.000
2  null     1970-01-01 00:00:02.000

t  window   _pane  _timestamp
-  -------  -----  -----------------------
3           mine   1970-01-01 00:00:03.000
`)
}

func TestTheTableCutsWideColumnsAndThenLeavesSomeOut(t *testing.T) {
	events := []string{`{"t":1,"page":"/a/long/way/down/the/site","city":"東京都千代田区千代田","more":true}`}
	sameText(t, printed(t, tableOf(55), events, "QUERY=SELECT * FROM c"), `
Only --json has room for more
t  page          city          _timestamp
-  ------------  ------------  -----------------------
1  /a/long/way…  東京都千代…   1970-01-01 00:00:01.000
`)
}

var hostile = []string{
	`{"t":1,"\u001b[2J":"\u001b]0;title\u0007","lines":"a\r\nb\tc","":""}`,
	"{\"t\":2,\"raw\":\"\u009b31m\u007f\u202e\U000e0041\",\"nested\":{\"\u0085\":[\"\\u001b\"]}," +
		"\"wide\":\"👩‍👩‍👧 ❤️ e\u0301 한글\"}",
}

func isSafe(text string) bool {
	return utf8.ValidString(text) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) })
}

func TestTheTableFitsAnyWidthAndHasNoControlCharacters(t *testing.T) {
	for width := 1; width < 200; width++ {
		text := printed(t, tableOf(width), append(hostile, "{\"t\":3,\"raw\":\"\x9b\xff\"}"), "QUERY=SELECT * FROM c")
		for line := range strings.SplitSeq(text, "\n") {
			if terminal.Width(line) > width || !isSafe(line) {
				t.Fatalf("at width %d: %q", width, line)
			}
		}
		if width == 199 {
			testbed.Mentions(t, text, `\u001b]0;title\u0007`, `a\r\nb\tc`, `\u009b31m`)
		}
	}
}

func TestJSONForATerminalMeansTheSameWithNoControlCharacters(t *testing.T) {
	read := func(onTerminal bool) (text string, result any) {
		text = printed(
			t,
			func(out *strings.Builder, _ *engine.Job) Printer { return NewLines(out, onTerminal) },
			hostile[1:],
			"QUERY=SELECT * FROM c",
		)
		testbed.Must(t, json.Unmarshal([]byte(text), &result))
		return text, result
	}
	raw, want := read(false)
	if text, got := read(true); !isSafe(text) || isSafe(raw) || !reflect.DeepEqual(got, want) {
		t.Errorf("%q became %q", raw, text)
	}
}
