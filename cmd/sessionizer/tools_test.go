package main

import (
	"bufio"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestGenerateAndPreviewRefuseWrongFlags(t *testing.T) {
	const noInput = "BROKERS is required, such as localhost:9092\nSESSIONIZER_INPUT_TOPICS is required"
	for args, says := range map[string]string{
		"generate --rate 1 --delay 1s":    "give one",
		"generate --rate 0":               "above zero",
		"generate --rate NaN":             "above zero",
		"generate --delay 5":              "a number with a unit",
		"generate --count -1":             "above zero",
		"generate --count 99999999999999": "over 100 years",
		"generate --seed -1":              "a whole number from 0",
		"generate --late 5":               "from 0 to 1",
		"generate --late-by 1m":           "needs --late",
		"generate --late 0.1 --late-by 0": "above zero",
		"generate --kind clicks":          "clickstream, journeys or counter",
		"generate --start yesterday":      "use a time",
		"generate --visitors 0":           "from 1 to",
		"generate --partitions 2":         "needs --topic",
		"generate --topic a/b":            "letters, digits",
		"generate --topic=":               "letters, digits",
		"generate --topic clicks":         "SESSIONIZER_BROKERS is required",
		"generate clicks":                 "takes no argument",
		"preview":                         noInput,
		"preview --flush":                 "needs --until-end",
		"preview --json --table":          "exclude each other",
		"preview --limit 0":               "above zero",
	} {
		got := invoke(nil, "", strings.Fields(args)...)
		if got.status != exitWrong || got.stdout != "" || !strings.Contains(got.stderr, says) {
			t.Errorf("sessionizer %s: want status 2 and %q, got %+v", args, says, got)
		}
	}
}

func TestGeneratedLateEventsAreLateAndNoOthersAre(t *testing.T) {
	events := invoke(nil, "", strings.Fields("generate --count 20000 --seed 1 --disorder 4s --late 0.02")...)
	late := regexp.MustCompile(`^20000 events \((\d{3}) late\)`).FindStringSubmatch(events.stderr)
	if late == nil {
		t.Fatal(events.stderr)
	}

	got := invoke([]string{"KEY=user_id", "TIME=ts"}, events.stdout, "replay")
	testbed.Mentions(t, got.stderr, " 0 skipped, "+late[1]+" late, 0 bad")
	if sessions := strings.Count(got.stdout, "\n"); sessions < 20000/10 || sessions > 20000/6 {
		t.Errorf("there are %d sessions, and a visit should have about 8 events", sessions)
	}
}

func TestPreviewShowsWhatGenerateWrote(t *testing.T) {
	testbed.Both(t, func(t *testing.T, b *testbed.Bed) {
		flags := strings.Fields("generate --count 2000 --seed 1 --start 2025-01-01T00:00:00Z")
		unrelated := []string{"BROKERS=" + b.Kafka, "QUERY=SELECT", "REDIS_URL=nonsense", "FORMAT=morse"}
		got := invoke(unrelated, "", append(flags, "--topic", b.Input)...)
		if got.status != exitDone || got.stdout != "" {
			t.Fatalf("%+v", got)
		}

		job := []string{"BROKERS=" + b.Kafka, "INPUT_TOPICS=" + b.Input, "KEY=user_id", "TIME=ts"}
		want := invoke(job, invoke(unrelated, "", flags...).stdout, "replay").stdout
		got = invoke(job, "", "preview", "--until-end", "--flush")
		testbed.SameLines(t, testbed.SortedLines(got.stdout), testbed.SortedLines(want))

		table := invoke(job, "", "preview", "--until-end", "--flush", "--table", "--limit", "3")
		testbed.Mentions(t, table.stdout, "events  window (UTC)\n")
		if strings.Count(table.stdout, "user-") != 3 {
			t.Errorf("%+v", table)
		}
	})
}

func TestASignalEndsGenerateAndPreview(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	// The first line must appear without waiting for the second.
	slow := spawn(t, nil, "generate", "--delay", "1h").awaitLog(`"user_id"`, 1)
	source := spawn(t, b.Environ(), "generate", "--kind", "counter", "--topic", b.Input)
	watcher := spawn(t, b.Environ("QUERY=SELECT counter FROM c"), "preview").awaitLog(`{"counter":3,`, 1)

	for c, says := range map[*child]string{
		slow:    "1 events (0 late)",
		source:  " events (0 late)",
		watcher: " 0 bad) gave ",
	} {
		c.terminate()
		testbed.Mentions(t, c.log.String(), says)
	}
}

func TestAClosedPipeEndsGenerateQuietly(t *testing.T) {
	var stderr testbed.Buffer
	cmd := exec.CommandContext(t.Context(), os.Args[0], "generate", "--delay", "0")
	cmd.Env = []string{asProduct}
	cmd.Stderr = &stderr
	out, err := cmd.StdoutPipe()
	testbed.Must(t, err)
	testbed.Must(t, cmd.Start())

	_, err = bufio.NewReader(out).ReadString('\n')
	testbed.Must(t, err)
	testbed.Must(t, out.Close())
	if err := cmd.Wait(); err != nil || stderr.String() != "" {
		t.Errorf("it ended with %v, and said %q", err, &stderr)
	}
}
