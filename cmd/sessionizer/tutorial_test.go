package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// tutorialShell runs the tutorial's commands in one folder. Each command sees what the earlier ones have exported.
type tutorialShell struct {
	t      *testing.T
	folder string
}

// run returns all that some commands print, and whether they succeeded. A file stands in for kcat's topic.
func (s tutorialShell) run(commands string) (string, error) {
	const before = `set -e
		sessionizer() { "$PRODUCT" "$@"; }
		kcat() { cat > produced; }
		if [ -f exported ]; then . ./exported; fi
	`
	product, err := os.Executable()
	testbed.Must(s.t, err)

	shell := exec.CommandContext(s.t.Context(), "sh", "-c", before+commands+"export -p > exported")
	shell.Dir = s.folder
	shell.Env = append(testbed.Environ("HTTP_ADDR=127.0.0.1:0"),
		asProduct, "PRODUCT="+product, "PATH="+os.Getenv("PATH"), "GORACE=atexit_sleep_ms=0")
	printed, err := shell.CombinedOutput()
	return string(printed), err
}

func (s tutorialShell) file(name string) string { return filepath.Join(s.folder, name) }

func TestTheTutorialGivesWhatItShows(t *testing.T) {
	tutorial := section(t, page(t, "docs/getting-started.md"), "## Tutorial")
	export := page(t, firstCapture(t, `cp (examples/\S+)`, tutorial))
	steps := regexp.MustCompile("(?s)```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?").FindAllStringSubmatch(tutorial, -1)
	// The test has its binary and its servers, and leaves no service running.
	skipped := regexp.MustCompile(`^go build|demo --serve|^sessionizer run\n$`)
	steps = slices.DeleteFunc(steps, func(step []string) bool { return skipped.MatchString(step[1]) })
	if len(steps) < 8 {
		t.Fatalf("the tutorial has only %d steps", len(steps))
	}
	elapsed := regexp.MustCompile(`, in [\d.hms]+\n`)

	testbed.Both(t, func(t *testing.T, bed *testbed.Bed) {
		shell := tutorialShell{t: t, folder: filepath.Dir(testbed.File(t, "export.csv", export))}
		ownNames := strings.NewReplacer(
			"127.0.0.1:40323", bed.Kafka, "redis://127.0.0.1:37235", bed.RedisURL, "GROUP=tutorial", "GROUP="+bed.Group,
			"=shop", "="+bed.Input, "TOPIC=visits", "TOPIC="+bed.Output, "TOPICS=visits", "TOPICS="+bed.Output)

		var printed string
		for _, step := range steps {
			var err error
			printed, err = shell.run(ownNames.Replace(step[1]))
			if err != nil {
				t.Fatalf("%s fails with %v:\n%s", step[1], err, printed)
			}
			testbed.Mentions(t, elapsed.ReplaceAllString(printed, "\n"), elapsed.ReplaceAllString(step[2], "\n"))

			if strings.Contains(step[1], "kcat -P") {
				produceLines(bed, testbed.Content(t, shell.file("produced")))
			}
		}

		// The last step adds up the output topic.
		sums := strings.Fields(firstCapture(t, `(?m)^ +(\d+ +\d+) `, printed))
		testbed.Mentions(t, tutorial, "reports "+sums[0]+" sessions and "+sums[1]+" events")

		query := testbed.Content(t, shell.file("visits.sql"))
		fromFile := invoke([]string{"QUERY=" + query}, "", "replay", shell.file("export.csv"))
		fromTopic := strings.Join(bed.Values(bed.Output), "\n") + "\n"
		testbed.SameLines(t, testbed.SortedLines(fromTopic), testbed.SortedLines(fromFile.stdout))

		otherGap := strings.Replace(query, "'30m'", firstCapture(t, "`visits.sql` to `(.*?)`", tutorial), 1)
		testbed.Must(t, os.WriteFile(shell.file("visits.sql"), []byte(otherGap), 0o600))
		if got := invoke(nil, "", "test", shell.file("visits.yaml")); got.status != exitFailed {
			t.Errorf("with another gap, the test gives %+v", got)
		}
	})
}

// produceLines creates the input topic with one partition, and writes each line as a record.
func produceLines(bed *testbed.Bed, text string) {
	var records []*kgo.Record
	for line := range strings.Lines(text) {
		records = append(records, kgo.StringRecord(strings.TrimSpace(line)))
	}
	bed.CreateTopic(bed.Input, 1, nil)
	bed.Produce(records...)
}
