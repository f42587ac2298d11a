package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

// printedCommand has a shell take apart the command that ends a profile. It returns the settings and the arguments.
func printedCommand(t *testing.T, report string) (settings, args []string) {
	t.Helper()
	const show = `sessionizer() { env | sed -n 's/^SESSIONIZER_//p'; printf '\0%s' "$@"; }; `
	command := firstCapture(t, `(?s)\nA query to start from[^\n]*\n\n(.*)`, report)
	shell := exec.CommandContext(t.Context(), "sh", "-c", show+command)
	shell.Env = []string{"PATH=" + os.Getenv("PATH")}
	shown, err := shell.Output()
	testbed.Must(t, err)

	words := strings.Split(string(shown), "\x00")
	return strings.FieldsFunc(words[0], func(r rune) bool { return r == '\n' }), words[1:]
}

// checkProfile holds a profile's suggested sessions against those that its command gives, and returns the profile.
func checkProfile(t *testing.T, settings []string, stdin string, args ...string) string {
	t.Helper()
	got := invoke(settings, stdin, append([]string{"profile"}, args...)...)
	if got.status != exitDone {
		t.Fatalf("%q gives %+v", args, got)
	}
	if strings.ContainsFunc(got.stdout, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
		t.Errorf("a control character is in %q", got.stdout)
	}

	sessions := strings.ReplaceAll(firstCapture(t, `(\S+) +\S+  <- suggested`, got.stdout), ",", "")
	settings, args = printedCommand(t, got.stdout)
	replayed := invoke(settings, stdin, args...)
	if replayed.status != exitDone || !strings.Contains(replayed.stderr, "gave "+sessions+" results") {
		t.Errorf("replay says %s\nafter\n%s", replayed.stderr, got.stdout)
	}
	return got.stdout
}

func TestProfileAgreesWithReplayOnTheExamples(t *testing.T) {
	for name, key := range map[string]string{
		"export.csv":        "customer_id",
		"cloudevents.jsonl": "subject",
		"debezium.jsonl":    "payload.after.customer",
		"heartbeats.jsonl":  "viewer",
		"journeys.jsonl":    "anonymous_id",
		"pings.jsonl":       "device",
		"segment.jsonl":     "batch[].anonymousId",
		"snowplow.jsonl":    "domain_userid",
	} {
		testbed.Mentions(t, checkProfile(t, nil, "", repositoryRoot+"/examples/"+name), "use  "+key+" ")
	}
}

func TestProfileAgreesWithReplayOnRealEvents(t *testing.T) {
	for name, key := range map[string]string{"apache_access": "client", "arroyo_cars": "driver_id"} {
		path := repositoryRoot + "/../shared/data/" + name + ".jsonl.gz"
		if _, err := os.Stat(path); err != nil {
			t.Skip("needs the shared data")
		}
		testbed.Mentions(t, checkProfile(t, nil, "", path), "use  "+key+" ")
	}
}

func TestProfileOfAPipeGivesADelayThatTakesEveryEvent(t *testing.T) {
	flags := "generate --kind journeys --count 1000 --seed 1 --disorder 20s --late 0.05 --late-by 3h"
	events := invoke(nil, "", strings.Fields(flags)...).stdout
	testbed.Mentions(t, checkProfile(t, nil, events), "use  anonymous_id ", "SESSIONIZER_WATERMARK_DELAY=3h")
	testbed.Mentions(t, checkProfile(t, nil, events, "--key", "user_id"), "WHERE user_id IS NOT NULL")
}

func TestProfileReadsAFolderOfSpreadsheets(t *testing.T) {
	folder := filepath.Join(t.TempDir(), "Ada's $exports")
	testbed.Must(t, os.Mkdir(folder, 0o700))
	for name, rows := range map[string]string{
		"a.csv": "k1;29.03.2026 01:50\nk2;29.03.2026 03:05\n;29.03.2026 03:06\n",
		"b.csv": "k1;29.03.2026 03:05\nk2;29.03.2026 09:00\n",
	} {
		testbed.Must(t, os.WriteFile(filepath.Join(folder, name), []byte("Kunde Nr.;Zeit\n"+rows), 0o600))
	}

	// The clocks go forward between k1's events, so they are in one session.
	report := checkProfile(t, []string{"TIME_ZONE=Europe/Berlin"}, "", folder)
	testbed.Mentions(t, report, "Each file is in order", "%d.%m.%Y %H:%M", " 3          1.3  <- suggested")
}

func TestProfileJoinsADateWithTheTimeOfDayBesideIt(t *testing.T) {
	path := testbed.File(t, "log.csv", `user,date,time
a,2026-03-01,23:50:00
a,2026-03-02,00:10:00
a,2026-03-02,
a,2026-03-03,00:20:00
`)
	for _, flags := range []string{"", "--time date", "--time date+time"} {
		report := checkProfile(t, nil, "", append(strings.Fields(flags), path)...)
		testbed.Mentions(t, report, "use  date+time ", "1 event with no readable time", " 2          1.5  <- suggested")
	}
}

func TestProfilesQueryRunsWhateverTheNames(t *testing.T) {
	quote := func(text string) []byte {
		quoted, err := json.Marshal(text)
		testbed.Must(t, err)
		return quoted
	}

	// Each name is once the key's and once the time's. The form says where in a record the event is.
	check := func(form, prefix string, names ...string) {
		for i, key := range names {
			at := names[(i+1)%len(names)]
			var events string
			for step, user := range []string{"\x1b[2J", "b", "", "b", "\x1b[2J"} {
				event := fmt.Sprintf(`{%s:%s,%s:%d}`, quote(key), quote(user), quote(at), 1772359200+step*600)
				events += fmt.Sprintf(form, event) + "\n"
			}
			report := checkProfile(t, nil, events, "--key", prefix+key, "--time", prefix+at)
			testbed.Mentions(t, report, `\u001b[2J  2 events`)
		}
	}
	check("%s", "", "Select", "All", "window", "window_start", "events", "seconds", "current_date", "_time", "_id", "key",
		"a.b", "\"$HOME`id`\\n", "it's!", "\x1b[31m'!%s\\", "two\nlines", "\u202e", "名前", "1st --")
	check(`{"events":%s}`, "events.", "from", "_key", "id")
	check(`{"e":[%s]}`, "e[].", "e", "a b")
}

func TestProfileWithNoKeyShowsWhatItPassedOver(t *testing.T) {
	got := invoke(nil, `{"n":1,"ts":1772359200}`+"\n"+`{"n":2,"ts":1772359201}`, "profile")
	testbed.Mentions(t, got.stdout, "use  ts", "not  n  no value repeats")
	testbed.Mentions(t, got.stderr, "--key FIELD")
	if got.status != exitFailed {
		t.Errorf("the status is %d", got.status)
	}
}
