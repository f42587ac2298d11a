package pipeline_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/pipeline"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func load(settings ...string) (*pipeline.Pipeline, []string, error) {
	return pipeline.Load(testbed.Environ(settings...))
}

func mustLoad(t *testing.T, settings ...string) *pipeline.Pipeline {
	t.Helper()
	p, _, err := load(settings...)
	testbed.Must(t, err)
	return p
}

// mistakes returns the message of an error that must be a config.Error.
func mistakes(t *testing.T, err error) string {
	t.Helper()
	if _, ok := errors.AsType[config.Error](err); !ok {
		t.Fatalf("%v is not a config.Error", err)
	}
	return err.Error()
}

func TestWithNoSettingsRecordsAreSessionizedByTheirKeyAndTimestamp(t *testing.T) {
	plan := mustLoad(t).Job.Plan
	if !plan.KeyedByRecordKey() || !plan.TimedByRecord() {
		t.Error("the plan does not use the record's key and timestamp")
	}
	if gap := plan.Stages[0].Session.Gap; gap != 30*time.Minute {
		t.Errorf("the gap is %s", gap)
	}
}

func TestTheSettingsReachTheJob(t *testing.T) {
	job := mustLoad(t, "WATERMARK_DELAY=1s", "MAX_FUTURE=2s", "ALLOWED_LATENESS=3s", "EARLY_INTERVAL=4s",
		"DEDUP_BY=id", "DEDUP_WINDOW=5s", "STATE_TTL=6s", "TIME_ZONE=Europe/Paris").Job

	got := fmt.Sprint(job.WatermarkDelay, job.MaxFuture, job.Lateness, job.EarlyInterval, job.DedupWindow, job.StateTTL,
		job.TimeFormat.Zone(), job.Input.Zone)
	if got != "1s 2s 3s 4s 5s 6s Europe/Paris Europe/Paris" {
		t.Errorf("the job has %s", got)
	}

	for text, want := range map[string]engine.BadData{"": engine.DeadLetter, "drop": engine.Drop, "fail": engine.Fail} {
		if got := mustLoad(t, "BAD_DATA="+text).Job.BadData; got != want {
			t.Errorf("BAD_DATA=%s gave %s", text, got)
		}
	}
}

func TestASettingThatCannotBePlannedIsNamed(t *testing.T) {
	for _, setting := range []string{
		"KEY=lower(u)", "KEY=a,", "TIME=a +", "QUERY_FILE=absent.sql",
		"DEDUP_BY='id'", "DEDUP_BY=a b", "DEDUP_BY=count(*)",
	} {
		name, _, _ := strings.Cut(setting, "=")
		_, _, err := load(setting)
		testbed.Mentions(t, mistakes(t, err), config.Prefix+name)
	}
}

func TestMistakesInTheSettingsAndInTheQueryAreReportedTogether(t *testing.T) {
	_, warnings, err := load("QUERY=SELECT", "START=x", "WATERMARK_DELAY=x", "GAPP=1m")

	testbed.Mentions(t, mistakes(t, err), "line 1, column 7", "SESSIONIZER_START", "SESSIONIZER_WATERMARK_DELAY")
	testbed.Mentions(t, fmt.Sprint(warnings), "the nearest is SESSIONIZER_GAP")
}

func TestOneMistakeDoesNotBringOthers(t *testing.T) {
	for _, settings := range [][]string{
		{"UDF_MEMORY=1", "UDFS=absent.wasm", "QUERY=SELECT mine(x) FROM e"},
		{"UDFS=absent.wasm", "QUERY=SELECT mine(x) FROM e"},
		{"FORMAT=avr", "OUTPUT_FORMAT=avro", "QUERY=SELECT x FROM e"},
		{"SCHEMA_REGISTRY_URL=ftp://h", "OUTPUT_FORMAT=json_schema"},
		{"STATE_TTL=30", "QUERY=SELECT lag(count(*)) OVER (ORDER BY _time) FROM e GROUP BY TUMBLE('1d')"},
	} {
		_, warnings, err := load(settings...)
		if strings.Contains(mistakes(t, err), "\n") || len(warnings) > 0 {
			t.Errorf("%v gave %q and %v", settings, warnings, err)
		}
	}
}

func TestAQueryFileAsEditorsSaveIt(t *testing.T) {
	const sql = "SELECT u\r\nFROM e -- all\r\nGROUP BY u, SESSION('2m');\r\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(sql, ""), "\x00") + "\x00"
	for _, content := range []string{sql, "\uFEFF" + sql, utf16} {
		p := mustLoad(t, "QUERY_FILE="+testbed.File(t, "query.sql", content))
		if gap := p.Job.Plan.Stages[0].Session.Gap; gap != 2*time.Minute {
			t.Errorf("%q gave a gap of %s", content, gap)
		}
	}
}

func TestSettingsThatMayNotDoWhatIsMeantGetAWarning(t *testing.T) {
	for says, settings := range map[string][]string{
		`write E'\t'`:                  {`TIME=split_part(line, '\t', 2)`},
		"the gap 5 is read as seconds": {"QUERY=SELECT u FROM e GROUP BY u, SESSION(if(x, 5, '30m'))"},
	} {
		_, warnings, err := load(settings...)
		testbed.Must(t, err)
		if len(warnings) != 1 || !strings.Contains(warnings[0], says) {
			t.Errorf("%v gave %q", settings, warnings)
		}
	}
}

func TestSettingsThatTheQueryCannotHonourAreNamed(t *testing.T) {
	const daily = "SELECT lag(count(*)) OVER (ORDER BY window_start) FROM e GROUP BY TUMBLE('1d')"
	for _, c := range []struct{ query, setting, says string }{
		{daily, "STATE_TTL=24h", "starts afresh after SESSIONIZER_STATE_TTL, which is 24h"},
		{"SELECT x FROM e", "OUTPUT_MODE=upsert", "no _id"},
		{"SELECT * FROM (SELECT count(*) FROM e GROUP BY INSTANT())", "EARLY_INTERVAL=1s", "does nothing"},
	} {
		_, warnings, err := load("QUERY="+c.query, c.setting)
		testbed.Mentions(t, fmt.Sprint(warnings, err), c.says)
	}
}

func TestWhichStagesAreShuffled(t *testing.T) {
	const twoStages = `QUERY=SELECT n, count(*) FROM (SELECT _key, count(*) AS n FROM e GROUP BY _key, SESSION('1m'))
		GROUP BY n, TUMBLE('1h')`
	for _, c := range []struct {
		settings   []string
		partitions int
		want       []int
	}{
		{nil, 1, nil},
		{nil, 2, []int{0}},
		{[]string{"SHUFFLE=never"}, 3, nil},
		{[]string{"QUERY=SELECT x FROM e"}, 3, nil},
		{[]string{"QUERY=SELECT x FROM e", "DEDUP_BY=id"}, 3, []int{0}},
		{[]string{"KEY=user"}, 3, []int{0}},
		{[]string{"KEY=user"}, 1, nil},
		{[]string{"KEY=user", "SHUFFLE=never"}, 3, nil},
		{[]string{"INPUT_TOPICS=a,b"}, 2, []int{0}},
		{[]string{"SHUFFLE=always"}, 1, []int{0}},
		{[]string{"QUERY=SELECT x FROM e", "SHUFFLE=always"}, 3, nil},
		{[]string{twoStages}, 1, nil},
		{[]string{twoStages}, 3, []int{0, 1}},
		{[]string{twoStages, "SHUFFLE=never"}, 3, []int{1}},
		{[]string{twoStages, "SHUFFLE=always"}, 1, []int{0, 1}},
	} {
		if got := mustLoad(t, c.settings...).ShuffledStages(c.partitions); !slices.Equal(got, c.want) {
			t.Errorf("%v with %d partitions shuffles %v, want %v", c.settings, c.partitions, got, c.want)
		}
	}
}

func TestEachCommandNamesAllThatItLacks(t *testing.T) {
	bare := mustLoad(t, testbed.NewCertificate(t).RedisSettings()...)
	testbed.Mentions(t, mistakes(t, bare.ForService()),
		"BROKERS is required", "INPUT_TOPICS is required", "REDIS_URL is required")
	testbed.Mentions(t, mistakes(t, bare.ForPreview()), "BROKERS is required", "INPUT_TOPICS is required")
	testbed.Mentions(t, mistakes(t, mustLoad(t, "FORMAT=protobuf").ForReplay()),
		"set SESSIONIZER_KEY", "set SESSIONIZER_SCHEMA_FILE", "set SESSIONIZER_TIME")

	whole := mustLoad(t, "BROKERS=a", "INPUT_TOPICS=in", "REDIS_URL=redis://h", "KEY=u", "TIME=t")
	testbed.Must(t, errors.Join(whole.ForService(), whole.ForPreview(), whole.ForReplay()))
}

func TestPrintingAPipelineShowsNoSecretOfTheRegistry(t *testing.T) {
	p := mustLoad(t, "SCHEMA_REGISTRY_URL=https://ada:hunter2@h", "SCHEMA_REGISTRY_PASSWORD=hunter2")
	for _, verb := range []string{"%v", "%+v", "%#v", "%s"} {
		if text := fmt.Sprintf(strings.Repeat(verb, 3), p, *p, p.Registry); strings.Contains(text, "hunter2") {
			t.Errorf("%s shows a secret: %s", verb, text)
		}
	}
}
