package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// asProduct makes the test binary act as the product, so that a test can kill
// it, and so that the race detector watches it too.
const asProduct = "TEST_AS_PRODUCT=1"

func TestMain(m *testing.M) {
	if name, _, _ := strings.Cut(asProduct, "="); os.Getenv(name) != "" {
		main()
	}
	os.Exit(m.Run())
}

// outcome is what a command has returned and printed.
type outcome struct {
	status         int
	stdout, stderr string
}

// invoke runs a command inside the test's process. The settings are given without their prefix.
func invoke(settings []string, stdin string, args ...string) outcome {
	var stdout, stderr testbed.Buffer
	p := &process{
		environ: testbed.Environ(settings...),
		stdin:   strings.NewReader(stdin),
		stdout:  &stdout,
		stderr:  &stderr,
	}
	status := p.main(args)
	return outcome{
		status: status,
		stdout: stdout.String(),
		stderr: stderr.String(),
	}
}

func TestExitStatusAndMessage(t *testing.T) {
	job := []string{"KEY=u", "TIME=t"}
	for _, c := range []struct {
		args     string
		settings []string
		status   int
		says     string
	}{
		{"version", nil, exitDone, "sessionizer "},
		{"--version", nil, exitDone, "sessionizer "},
		{"--help", nil, exitDone, "--until-end"},
		{"replay -h", nil, exitDone, "--dead-letters"},
		{"", nil, exitWrong, "SESSIONIZER_BROKERS is required"},
		{"--until-end", nil, exitWrong, "SESSIONIZER_REDIS_URL is required"},
		{"run --flush", nil, exitWrong, "needs --until-end"},
		{"run --fast", nil, exitWrong, "-fast"},
		{"run clicks", nil, exitWrong, `no argument "clicks"`},
		{"replya", nil, exitWrong, "did you mean replay?"},
		{"replay", []string{"KEY=u"}, exitWrong, "SESSIONIZER_TIME"},
		{"replay", []string{"TIME=t"}, exitWrong, "SESSIONIZER_KEY"},
		{"replay absent.jsonl", job, exitFailed, "absent.jsonl"},
		{"replay", job, exitDone, "0 records"},
		{"state", nil, exitWrong, "SESSIONIZER_BROKERS is required"},
		{"reset --from yesterday", nil, exitWrong, "use earliest, latest, or a time"},
		{"check", nil, exitDone, "SessionWindow(30m)"},
		{"check", job, exitDone, "unless the input has one partition"},
		{"check", []string{"GAPP=1m"}, exitDone, "the nearest is SESSIONIZER_GAP"},
		{"check", []string{"SHUFFLE=always"}, exitDone, "through topic sessionizer-shuffle\n"},
		{"check", []string{"QUERY=SELECT"}, exitWrong, "line 1, column 7"},
		{"check --connect", nil, exitWrong, "SESSIONIZER_BROKERS is required"},
	} {
		got := invoke(c.settings, "", strings.Fields(c.args)...)
		if got.status != c.status || !strings.Contains(got.stdout+got.stderr, c.says) {
			t.Errorf("%v sessionizer %s: want status %d and %q, got %+v", c.settings, c.args, c.status, c.says, got)
		}
	}
}

func TestHelpListsEverySettingWithItsDefault(t *testing.T) {
	help := strings.Join(strings.Fields(invoke(nil, "", "help").stdout), " ")
	testbed.Mentions(t, help, "SESSIONIZER_GAP default: 30m", "SESSIONIZER_OUTPUT_TOPIC default: stdout",
		"SESSIONIZER_BROKERS default: none")
	for _, s := range config.Settings() {
		testbed.Mentions(t, help, config.Prefix+s.Name+" default: "+s.Default+s.Unset, s.Help)
	}
}

func TestReplayKeepsDeadLettersAndNeverOverwritesItsInput(t *testing.T) {
	input := filepath.Join(t.TempDir(), "in.jsonl")
	letters := filepath.Join(t.TempDir(), "dead.jsonl")
	testbed.Must(t, os.WriteFile(input, []byte("{\"u\":1,\"t\":0}\noops\n"), 0o600))
	job := []string{"KEY=u", "TIME=t"}
	if got := invoke(job, "", "replay", "--dead-letters", input, input); got.status != exitWrong {
		t.Errorf("overwriting the input gave %+v", got)
	}

	got := invoke(job, `{"u":1,"t":1}`, "replay", input, "--dead-letters", letters, "-")
	testbed.Mentions(t, got.stdout, `{"u":1,"events":2,`)
	testbed.Mentions(t, got.stderr, "3 records (2 applied, 0 filtered, 0 skipped, 0 late, 1 bad) gave 1 results")
	kept, err := os.ReadFile(letters)
	testbed.Must(t, err)
	testbed.Mentions(t, string(kept), `"reason":"invalid_json"`, `"line":2},"record":"oops"}`)
}

func TestReplaySaysHowLateARecordWasAndWhichValueWasLost(t *testing.T) {
	const events = `{"t":"2026-03-01T12:00:05Z","p":"1,200"}` + "\n" + `{"t":"2026-03-01T10:00:00Z","p":1}`
	settings := []string{"QUERY=SELECT sum(p) FROM e GROUP BY SESSION(t, '30m')", "WATERMARK_DELAY=5s"}
	got := invoke(settings, events, "replay")
	testbed.Mentions(t, got.stderr, "a value is no number", "sum(p)", "1,200", "stdin:1",
		"is 2h behind the watermark, 2026-03-01T12:00:00Z; it was late once that reached 2026-03-01T10:30:00Z")
}

func TestDemoShowsSessionsAndEnds(t *testing.T) {
	got := invoke(nil, "", "demo")
	if got.status != exitDone || got.stderr != "" || strings.Count(got.stdout, "\nuser:") < 10 {
		t.Errorf("%+v", got)
	}
	for line := range strings.Lines(got.stdout) {
		if len(line) > len("\n")+80 && !strings.HasPrefix(line, "{") {
			t.Errorf("this line does not fit a terminal: %s", line)
		}
	}

	// The README shows some of the rows, as they were at another time of day.
	clock := regexp.MustCompile(`\d\d:\d\d:\d\d`)
	shown := firstCapture(t, "```text\n([^`]+)```", page(t, "README.md"))
	rows := slices.Collect(strings.Lines(clock.ReplaceAllString(shown, "")))
	testbed.Mentions(t, clock.ReplaceAllString(got.stdout, ""), rows...)
}
