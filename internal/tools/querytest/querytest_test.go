package querytest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var clock = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

// sessions starts a test whose one session, of two events, is still open. Its next line is line 6.
const sessions = `query: SELECT u, count(*) AS n FROM e GROUP BY u, SESSION(t, '30m')
steps:
  - send:
      - {u: a, t: 2026-03-01T10:00:00Z}
      - {u: a, t: 2026-03-01T10:05:00Z}
`

// echo starts a test whose query gives back the field v.
const echo = "settings: {time: t}\nquery: SELECT v FROM e\nsteps:\n"

// try runs a file, and returns its report with no folder in the paths.
func try(path string, update bool) (Verdict, string) {
	var report strings.Builder
	verdict := Run(path, Options{Update: update, Now: clock, Report: &report})
	return verdict, strings.ReplaceAll(report.String(), filepath.Dir(path)+string(filepath.Separator), "")
}

func TestTheScriptsInTestdataPass(t *testing.T) {
	files, err := Find([]string{"testdata"})
	testbed.Must(t, err)
	t.Setenv("SESSIONIZER_WATERMARK_DELAY", "100d")
	for _, path := range files {
		if verdict, report := try(path, false); verdict != Passed {
			t.Error(report)
		}
	}
}

func TestNothingPassesByAccident(t *testing.T) {
	const closed = sessions + "  - advance: end\n"
	bomb := "x-0: &a0 [aaaaaaaa]\n"
	for _, level := range "123456789" {
		bomb += "x-" + string(level) + ": &a" + string(level) + " [" + strings.Repeat("*a"+string(level-1)+",", 10) + "]\n"
	}

	for _, c := range []struct {
		text    string
		verdict Verdict
		says    string
	}{
		{closed + "  - expect: [{u: a, n: 3}]", Failed,
			"a.yaml:7: n is 2, and not 3\n    - {u: a, n: 3}\n    + {u: a, n: 2}"},
		{closed + "  - expect: [{n: '2'}]", Failed, `n is 2, and not "2"`},
		{closed + "  - expect: [{n: 2}, {n: 2}]", Failed, "this row did not come out"},
		{closed + "  - expect: []", Failed, "a.yaml:7: a row came out that is not listed\n    + {u: a, n: 2, window.start: "},
		{closed + "  - expect: [{n: 2, window.stat: null}]", Failed, "did you mean window.start?"},
		{closed + "  - expect: [{}]", Wrong, "a row must name a column"},
		{closed + "  - expcet: []", Wrong, "a.yaml:7: a step has no key \"expcet\""},
		{closed, Failed, "no later step expects"},
		{sessions, Failed, "the test expects nothing"},
		{sessions + "  - expect: []", Failed, "any query would pass"},
		{sessions + "  - advance: 1m\n  - expect:", Failed, "expect has no value"},
		{sessions + "  - expect: {n: 2}", Failed, "waiting for the watermark"},
		{sessions + "  - send: {u: a, tt: 1}", Failed, "a.yaml:6: the record is rejected as bad_time"},
		{sessions + "  - send: ['{']\n  - expect_rejected: late", Failed, "reason is invalid_json, and not late"},
		{sessions + "  - send: {u: a, t: 2027-01-01T00:00:00Z}", Failed, "future_time"},
		{"settings: {bad_data: fail}\n" + sessions + "  - send: {u: a}", Failed, "a.yaml:7: stopped before a bad record"},
		{sessions + "  - send: []", Wrong, "sends nothing"},
		{sessions + "  - send: absent.csv", Wrong, "absent.csv"},
		{sessions + "  - advance: soon", Wrong, "a.yaml:6: advance takes a time"},
		{sessions + "  - advance: 1h\n  - advance: 2026-03-01T10:00:00Z", Wrong, "cannot go back"},
		{"settings: {gapp: 1m}\n" + sessions, Wrong, "did you mean GAP?"},
		{sessions + "settings: {state_ttl: soon}", Wrong, "a.yaml:6: SESSIONIZER_STATE_TTL="},
		{"settings: {query: x}\n" + sessions, Wrong, "QUERY is set on line 1 already"},
		{"setings: {}\n" + sessions, Wrong, "did you mean settings?"},
		{"tables: {plans: a.csv}\n" + sessions, Wrong, "joins no topic"},
		{"steps: [{send: {u: a}}]", Wrong, "no Kafka timestamp"},
		{echo + "  - expect: []", Wrong, "sends no event"},
		{echo + "  - send: {t: 1, w: 1}\n  - expect: {v: null}", Failed, "names the field v, which no event has"},
		{strings.Replace(echo, "v ", "v + 1 AS v ", 1) + "  - send: {t: 1, v: x}\n  - expect: {v: null}", Failed,
			"no number"},
		{echo + "  - send: {t: 1, v: 7}\n  - expect: {v: 007}", Failed, "v is 7, and not 007"},
		{echo + "  - send: {t: 1, v: 9007199254740993}\n  - expect: {v: 9007199254740992}", Failed, "v is 9007199254740993"},
		{echo + "  - send: {t: 1, v: [1, 2]}\n  - expect: {v: [2, 1]}", Failed, "v is [1, 2]"},
		{echo + "  - send: {t: 1, v: \"\\e[2J\"}\n  - expect: {v: x}", Failed, `v is "\x1b[2J"`},
		{echo + "  - send: {t: 1, v: 1, v: 2}", Wrong, `the key "v" is on line 4 already`},
		{echo + "  - send: {t: 1, v: 1,50}", Wrong, `"50" has no value`},
		{echo + "  - send:\n      t: 1\n      v: #fff", Wrong, `a.yaml:6: "v" has no value`},
		{echo + "  - send: {t: 1, v: !important x}", Wrong, "the tag !important"},
		{echo + "  - send: &a {t: 1, v: *a}", Wrong, "inside its own anchor"},
		{echo + "  - send: {t: 1, v: \xe9}", Wrong, "a.yaml:4: the line is not UTF-8"},
		{echo + "\t- send: {}", Wrong, "a.yaml:4: this is not YAML"},
		{bomb + sessions, Wrong, "the aliases stand for more than 16 MiB"},
		{sessions + "  - advance: 1800\n  - expect: []", Wrong, "a duration needs a unit, as in 1800s"},
		{sessions + "  - advance: {watermark: 2026-03-02T00:00:00Z}\n  - expect: {n: 3}", Failed, "n is 2"},
		{closed + "  - expect: {rows: [{n: 2}]}", Failed, "list the rows right under expect"},
		{echo + "  - send: {events: [{t: 1, v: 1}]}", Failed, "a.yaml:4: events is taken for a field"},
		{echo + "  - send: [{key: a, value: {t: 1, v: 1}}]", Failed, "send_records takes a Kafka key"},
		{"tests: []", Wrong, "- advance: 30m"},
		{"# nothing\n", Wrong, "has no test"},
	} {
		verdict, report := try(testbed.File(t, "a.yaml", c.text), false)
		if verdict != c.verdict || !strings.Contains(report, c.says) {
			t.Errorf("want %v and %q for\n%s\nbut got\n%s", c.verdict, c.says, c.text, report)
		}
	}
}

func TestABadRowOfAFileIsRejectedAsInReplay(t *testing.T) {
	oversized := `{"v":"` + strings.Repeat("x", record.MaxBytes) + `"}`
	for _, c := range []struct{ name, content, reason string }{
		{"e.csv", "t,v\n1,a\n2,b,c\n3,d\n", "invalid_csv"},
		{"e.jsonl", `{"t":1,"v":"a"}` + "\n" + oversized + "\n" + `{"t":3,"v":"d"}`, fmt.Sprint(record.Oversized.Reason)},
	} {
		script := echo + "  - send: " + testbed.File(t, c.name, c.content) + "\n  - expect: [{v: a}, {v: d}]\n"
		verdict, report := try(testbed.File(t, "a.yaml", script+"  - expect_rejected: "+c.reason), false)
		if verdict != Passed {
			t.Error(report)
		}
	}

	events := testbed.File(t, "e.csv", "t,v\n1,a,b\n")
	script := strings.Replace(echo, "t}", "t, bad_data: fail}", 1) + "  - send: " + events
	_, report := try(testbed.File(t, "a.yaml", script), false)
	testbed.Mentions(t, report, "FAIL", "stopped before a bad record", "e.csv:2")
}

func TestAFileMayBeSavedAsWindowsDoes(t *testing.T) {
	text := strings.ReplaceAll(sessions+"  - advance: end\n  - expect: {n: 2}\n", "\n", "\r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	testbed.Must(t, err)
	for _, saved := range []string{text, "\uFEFF" + text, wide} {
		if verdict, report := try(testbed.File(t, "a.yaml", saved), false); verdict != Passed {
			t.Error(report)
		}
	}
}

func TestAFolderMustHaveTests(t *testing.T) {
	folder := filepath.Dir(testbed.File(t, ".hidden.yaml", ""))
	if files, err := Find([]string{folder}); err == nil {
		t.Errorf("found %v", files)
	}

	nested := filepath.Join(folder, "more", "a.YML")
	testbed.Must(t, os.Mkdir(filepath.Dir(nested), 0o700))
	testbed.Must(t, os.WriteFile(nested, nil, 0o600))
	files, err := Find([]string{folder})
	testbed.Must(t, err)
	testbed.SameLines(t, files, []string{nested})
}
