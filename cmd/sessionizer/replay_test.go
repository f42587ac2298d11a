package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// hit is a line of a log.
type hit struct {
	user string
	time time.Time
	line string
}

// hitLog is a log in JSON Lines, with the names of its fields.
type hitLog struct {
	userField, timeField string
	hits                 []hit
}

func (l *hitLog) add(t *testing.T, line []byte) {
	t.Helper()
	var fields map[string]json.RawMessage
	testbed.Must(t, json.Unmarshal(line, &fields))
	added := hit{line: string(bytes.TrimSpace(line)) + "\n"}
	testbed.Must(t, json.Unmarshal(fields[l.userField], &added.user))
	testbed.Must(t, json.Unmarshal(fields[l.timeField], &added.time))
	l.hits = append(l.hits, added)
}

// onEachLog runs a test on made-up events and on real ones, all of which are somewhat out of order.
func onEachLog(t *testing.T, test func(*testing.T, hitLog)) {
	t.Run("generated", func(t *testing.T) {
		log := hitLog{userField: "user_id", timeField: "ts"}
		events := invoke(nil, "", strings.Fields("generate --count 8000 --seed 1 --disorder 1m")...)
		for line := range strings.Lines(events.stdout) {
			log.add(t, []byte(line))
		}
		test(t, log)
	})
	t.Run("Apache", func(t *testing.T) {
		log := hitLog{userField: "client", timeField: "time"}
		for _, rec := range sharedRecords(t, "apache_access.jsonl.gz", log.userField) {
			log.add(t, rec.Value)
		}
		test(t, log)
	})
}

// batchSessions cuts the log as a batch engine would, with a gap of 30 minutes. Ties stay in the order of the log.
func (l *hitLog) batchSessions() (sessions [][]hit) {
	sorted := slices.SortedStableFunc(slices.Values(l.hits), func(a, b hit) int {
		return cmp.Or(cmp.Compare(a.user, b.user), a.time.Compare(b.time))
	})
	for i, h := range sorted {
		if i == 0 || h.user != sorted[i-1].user || h.time.Sub(sorted[i-1].time) >= 30*time.Minute {
			sessions = append(sessions, nil)
		}
		sessions[len(sessions)-1] = append(sessions[len(sessions)-1], h)
	}
	return sessions
}

func linesOf(hits []hit) string {
	var text strings.Builder
	for _, h := range hits {
		text.WriteString(h.line)
	}
	return text.String()
}

// replayedRow holds the columns that these tests select.
type replayedRow struct {
	User, Visit string
	N           int
	At          time.Time
}

func (r replayedRow) String() string { return fmt.Sprint(r.User, " ", r.At.UnixMicro(), " ", r.N) }

// replayLog replays files with nothing set but the query and the time, and expects every event to be applied.
func replayLog(t *testing.T, log hitLog, query string, files ...[]hit) (rows []replayedRow) {
	t.Helper()
	args := []string{"replay"}
	for _, hits := range files {
		args = append(args, testbed.File(t, "part.jsonl", linesOf(hits)))
	}
	got := invoke([]string{"TIME=" + log.timeField, "QUERY=" + fmt.Sprintf(query, log.userField)}, "", args...)
	testbed.Mentions(t, got.stderr, fmt.Sprintf("(%d applied, 0 filtered, 0 skipped, 0 late, 0 bad)", len(log.hits)))

	for line := range strings.Lines(got.stdout) {
		var row replayedRow
		testbed.Must(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}

func sortedRows(rows []replayedRow) (lines []string) {
	for _, row := range rows {
		lines = append(lines, row.String())
	}
	slices.Sort(lines)
	return lines
}

func TestAnExportByUserAndPartFilesGiveTheBatchSessions(t *testing.T) {
	const query = "SELECT %s AS user, min(_time) AS at, count(*) AS n FROM log GROUP BY user, SESSION('30m')"
	onEachLog(t, func(t *testing.T, log hitLog) {
		var want []replayedRow
		for _, session := range log.batchSessions() {
			want = append(want, replayedRow{User: session[0].user, At: session[0].time, N: len(session)})
		}

		byUser := slices.SortedStableFunc(slices.Values(log.hits), func(a, b hit) int { return cmp.Compare(a.user, b.user) })
		testbed.SameLines(t, sortedRows(replayLog(t, log, query, byUser)), sortedRows(want))

		parts := make([][]hit, 4)
		for i, h := range log.hits {
			parts[i%4] = append(parts[i%4], h)
		}
		testbed.SameLines(t, sortedRows(replayLog(t, log, query, parts...)), sortedRows(want))
	})
}

func TestSessionIDTagsEveryEventOfALogThatIsOutOfOrder(t *testing.T) {
	const query = "SELECT %s AS user, _time AS at, session_id() AS visit, row_number() OVER s AS n FROM log " +
		"WINDOW s AS (PARTITION BY %[1]s, SESSION('30m') ORDER BY _time)"
	onEachLog(t, func(t *testing.T, log hitLog) {
		sessions := log.batchSessions()
		var want []replayedRow
		for _, session := range sessions {
			for i, h := range session {
				want = append(want, replayedRow{User: h.user, At: h.time, N: i + 1})
			}
		}
		got := replayLog(t, log, query, log.hits)
		testbed.SameLines(t, sortedRows(got), sortedRows(want))

		sizes := map[string]int{}
		for _, row := range got {
			sizes[row.Visit]++
			if sizes[row.Visit] != row.N {
				t.Fatalf("the row %v is number %d of the visit %s", row, sizes[row.Visit], row.Visit)
			}
		}
		if len(sizes) != len(sessions) {
			t.Errorf("there are %d ids for %d sessions", len(sizes), len(sessions))
		}
	})
}

// backwards returns events of one key that are an hour apart, the latest first.
func backwards(count int) string {
	var events strings.Builder
	for hour := count; hour > 0; hour-- {
		fmt.Fprintf(&events, `{"u":"ada","t":%d}`+"\n", hour*3600)
	}
	return events.String()
}

// replayWithStdin is invoke with any stdin, and returns what the command says on stderr.
func replayWithStdin(settings []string, stdin io.Reader, paths ...string) string {
	var stderr testbed.Buffer
	p := &process{
		environ: testbed.Environ(append(settings, "KEY=u", "TIME=t")...),
		stdin:   stdin,
		stdout:  io.Discard,
		stderr:  &stderr,
	}
	p.main(append([]string{"replay"}, paths...))
	return stderr.String()
}

func TestOnlyRegularFilesWithNoDelayAreSorted(t *testing.T) {
	const (
		header = "a line that the shell has read\n"
		sorted = "(100 applied, 0 filtered, 0 skipped, 0 late, 0 bad)"
	)
	events := backwards(100)
	path := testbed.File(t, "events.jsonl", events)
	redirected := func() io.Reader {
		file, err := os.Open(testbed.File(t, "stdin.jsonl", header+events))
		testbed.Must(t, err)
		t.Cleanup(func() { _ = file.Close() })
		_, err = file.Seek(int64(len(header)), io.SeekStart)
		testbed.Must(t, err)
		return file
	}
	piped := func(text string) io.Reader {
		reader, writer, err := os.Pipe()
		testbed.Must(t, err)
		t.Cleanup(func() { _ = reader.Close() })
		_, err = io.WriteString(writer, text)
		testbed.Must(t, cmp.Or(err, writer.Close()))
		return reader
	}

	testbed.Mentions(t, replayWithStdin(nil, piped(""), path), sorted)
	testbed.Mentions(t, replayWithStdin(nil, redirected()), sorted)
	testbed.Mentions(t, replayWithStdin(nil, redirected(), "-", "/dev/stdin"), sorted)

	advice := regexp.MustCompile(`\nSESSIONIZER_(WATERMARK_DELAY=4d3h) would have taken all the late events`)
	for name, stderr := range map[string]string{
		"a pipe":              replayWithStdin(nil, piped(events)),
		"a file and a pipe":   replayWithStdin(nil, piped(""), path, "-"),
		"a file with a delay": replayWithStdin([]string{"WATERMARK_DELAY=5s"}, piped(""), path),
	} {
		delay := advice.FindStringSubmatch(stderr)
		if delay == nil {
			t.Fatalf("%s gave:\n%s", name, stderr)
		}
		testbed.Mentions(t, replayWithStdin(delay[1:], piped(events)), sorted)
	}
}

func TestAReplayThatIsCutShortLeavesNoTemporaryFile(t *testing.T) {
	t.Parallel()
	path := testbed.File(t, "events.jsonl", backwards(200_000)) // more than the sorter holds in memory
	for name, cut := range map[string]func(*exec.Cmd, io.Closer) error{
		"head":   func(_ *exec.Cmd, stdout io.Closer) error { return stdout.Close() },
		"Ctrl-C": func(cmd *exec.Cmd, _ io.Closer) error { return cmd.Process.Signal(os.Interrupt) },
		"kill":   func(cmd *exec.Cmd, _ io.Closer) error { return cmd.Process.Kill() },
	} {
		folder := t.TempDir()
		created, err := os.Stat(folder)
		testbed.Must(t, err)
		var stderr testbed.Buffer
		cmd := exec.CommandContext(t.Context(), os.Args[0], "replay", path)
		cmd.Env = append(testbed.Environ("KEY=u", "TIME=t"), asProduct, "TMPDIR="+folder)
		cmd.Stderr = &stderr
		stdout, err := cmd.StdoutPipe()
		testbed.Must(t, err)
		testbed.Must(t, cmd.Start())

		line, err := bufio.NewReader(stdout).ReadString('\n')
		testbed.Must(t, err)
		testbed.Mentions(t, line, `"start":"1970-01-01T01:00:00Z"`)
		testbed.Must(t, cut(cmd, stdout))
		_ = stdout.Close() // a process that was started in the background ignores Ctrl-C
		_ = cmd.Wait()     // a signal has ended it

		left, err := os.ReadDir(folder)
		testbed.Must(t, err)
		used, err := os.Stat(folder)
		testbed.Must(t, err)
		if len(left) > 0 || used.ModTime().Equal(created.ModTime()) || stderr.String() != "" {
			t.Errorf("%s left %v, or TMPDIR was not used; stderr has %q", name, left, &stderr)
		}
	}
}
