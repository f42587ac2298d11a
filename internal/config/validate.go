package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// validator collects what is wrong with the settings.
type validator struct {
	given    map[string]string
	files    *secret.Files
	errors   []error
	warnings []string
}

func (v *validator) fail(message string, args ...any) {
	v.errors = append(v.errors, fmt.Errorf(message, args...))
}

// wrong reports a setting's value, so it is not for secrets.
func (v *validator) wrong(name, text, reason string) {
	v.fail("%s%s=%.80q: %s", Prefix, name, text, reason)
}

func (v *validator) job(s *settings, input format.Input) engine.Job {
	times, err := timetext.ParseFormat(s.TimeFormat)
	times = times.In(input.Zone)
	job := engine.Job{
		Plan:           v.plan(s, input, times),
		TimeFormat:     times,
		Input:          input,
		WatermarkDelay: v.duration("WATERMARK_DELAY", s.WatermarkDelay),
		MaxFuture:      v.duration("MAX_FUTURE", s.MaxFuture),
		BadData:        choice(v, "BAD_DATA", s.BadData, engine.DeadLetter, engine.Drop, engine.Fail),
		Lateness:       v.duration("ALLOWED_LATENESS", s.AllowedLateness),
		DedupWindow:    v.positiveDuration("DEDUP_WINDOW", s.DedupWindow),
		StateTTL:       v.duration("STATE_TTL", s.StateTTL),
	}
	if err != nil {
		v.wrong("TIME_FORMAT", s.TimeFormat, err.Error())
	}
	if s.EarlyInterval != "" && !strings.EqualFold(s.EarlyInterval, "off") {
		job.EarlyInterval = v.duration("EARLY_INTERVAL", s.EarlyInterval)
	}
	if v.given["DEDUP_WINDOW"] != "" && s.DedupBy == "" {
		v.warnings = append(v.warnings, Prefix+"DEDUP_WINDOW does nothing without "+Prefix+"DEDUP_BY")
	}
	if job.Plan != nil {
		v.checkFit(s, &job)
	}
	return job
}

// checkFit objects to settings that the query cannot honour.
func (v *validator) checkFit(s *settings, job *engine.Job) {
	queryPlan := job.Plan
	switch {
	case job.EarlyInterval <= 0 || queryPlan.Last().IsRunning():
	case !job.HasEarlyPanes():
		v.warnings = append(v.warnings, Prefix+"EARLY_INTERVAL does nothing here, since only a window in the outermost GROUP BY, with no window function over it, has early panes")
	case queryPlan.Stages[0].Session.HasRules() && job.Lateness > 0:
		v.warnings = append(v.warnings, "with session rules, events wait for "+Prefix+"ALLOWED_LATENESS, so early panes will be "+s.AllowedLateness+" behind")
	}
	if strings.EqualFold(s.OutputMode, "upsert") && !queryPlan.Output.HasID {
		v.wrong("OUTPUT_MODE", s.OutputMode, "these results stand for single events, so they have no _id to upsert by")
	}
	for _, stage := range queryPlan.Stages {
		switch {
		case stage.Kind == plan.Passing || stage.HasWindow() || job.StateTTL < 0:
		case job.StateTTL < time.Microsecond:
			v.wrong("STATE_TTL", s.StateTTL, "it must be above zero, or each key would be forgotten at once")
			return
		case stage.Reach >= job.StateTTL:
			v.warnings = append(v.warnings, fmt.Sprintf("the query relates rows that are %s apart, but a key starts afresh after %sSTATE_TTL, which is %s; raise that",
				timetext.FormatDuration(stage.Reach), Prefix, s.StateTTL))
		}
	}
}

func (v *validator) plan(s *settings, input format.Input, times timetext.Format) *plan.Plan {
	source := plan.Source{
		Query:   parse.Text{Origin: Prefix + "QUERY", SQL: s.Query},
		Key:     parse.Text{Origin: Prefix + "KEY", SQL: s.Key},
		Time:    parse.Text{Origin: Prefix + "TIME", SQL: s.Time},
		DedupBy: parse.Text{Origin: Prefix + "DEDUP_BY", SQL: s.DedupBy},
		Gap:     v.positiveDuration("GAP", s.Gap),

		Input: input, Times: times, Functions: v.functions(s), EncodesKey: !strings.EqualFold(s.OutputKeyFormat, string(format.RawString)),
	}
	for _, pair := range [][2]string{{"QUERY", "QUERY_FILE"}, {"QUERY", "KEY"}, {"QUERY", "GAP"}, {"QUERY_FILE", "KEY"}, {"QUERY_FILE", "GAP"}} {
		if v.given[pair[0]] != "" && v.given[pair[1]] != "" {
			v.fail("%s%s and %s%s are both set, but a query names its own key and gap and comes from one place; unset one", Prefix, pair[0], Prefix, pair[1])
		}
	}
	if s.QueryFile != "" {
		sql, err := readText(s.QueryFile, plan.MaxBytes)
		if err != nil {
			v.wrong("QUERY_FILE", s.QueryFile, err.Error())
		}
		source.Query = parse.Text{Origin: s.QueryFile, SQL: sql}
	}
	if len(v.errors) > 0 {
		return nil
	}
	plan, err := plan.Compile(source)
	if err != nil {
		v.errors = append(v.errors, err)
		return nil
	}
	v.warnings = append(v.warnings, plan.Warnings...)
	return plan
}

// readText reads a byte more than the limit, if the file has that.
func readText(path string, limit int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), limit+1))
	if err == nil && len(text) == 0 {
		err = errors.New("the file is empty")
	}
	return string(text), err
}

func (v *validator) service(s *settings, cfg *Config) {
	cfg.Group = v.name("GROUP", s.Group, maxTopicName-len("-dead-letters"))
	cfg.InstanceID = v.name("INSTANCE_ID", s.InstanceID, maxTopicName)
	for _, topic := range list(s.InputTopics) {
		cfg.InputTopics = append(cfg.InputTopics, v.name("INPUT_TOPICS", topic, maxTopicName))
	}
	cfg.OutputTopic = v.name("OUTPUT_TOPIC", s.OutputTopic, maxTopicName)
	cfg.DeadLetterTopic = cmp.Or(v.name("DEAD_LETTER_TOPIC", s.DeadLetterTopic, maxTopicName), cfg.Group+"-dead-letters")
	topics := append([]string{cfg.OutputTopic, cfg.DeadLetterTopic, cfg.JournalTopic()}, cfg.InputTopics...)
	for i, topic := range topics {
		if slices.Contains(topics[:i], topic) {
			v.fail("topic %s has two uses; %sINPUT_TOPICS, %sOUTPUT_TOPIC, %sDEAD_LETTER_TOPIC and the journal, %s, must all differ",
				topic, Prefix, Prefix, Prefix, cfg.JournalTopic())
		}
	}
	cfg.Brokers, cfg.Kafka = v.kafka(s)
	cfg.Redis = v.redis(s)
	cfg.IdleTimeout = v.duration("IDLE_TIMEOUT", s.IdleTimeout)
	cfg.CommitInterval = v.positiveDuration("COMMIT_INTERVAL", s.CommitInterval)
	cfg.Start = v.start(s.Start, cfg.Job.TimeFormat)
	cfg.Shuffle = choice(v, "SHUFFLE", s.Shuffle, ShuffleAuto, ShuffleNever, ShuffleAlways)
	if s.ShufflePartitions != "" {
		cfg.ShufflePartitions, _ = strconv.Atoi(s.ShufflePartitions)
		if cfg.ShufflePartitions < 1 || cfg.ShufflePartitions > maxShufflePartitions {
			v.wrong("SHUFFLE_PARTITIONS", s.ShufflePartitions, fmt.Sprintf("use a whole number from 1 to %d", maxShufflePartitions))
		}
	}
	cfg.Upsert = choice(v, "OUTPUT_MODE", s.OutputMode, "append", "upsert") == "upsert"
	cfg.StateBackup = v.boolean("STATE_BACKUP", s.StateBackup)
	cfg.accepted, cfg.MemoryLimit = v.accepted(s.Accept), v.memoryLimit(s.MemoryLimit)
}

// list splits at commas, and returns the distinct parts, sorted.
func list(text string) []string {
	var parts []string
	for part := range strings.SplitSeq(text, ",") {
		part = strings.TrimSpace(part)
		if part != "" {
			parts = append(parts, part)
		}
	}
	slices.Sort(parts)
	return slices.Compact(parts)
}

func (v *validator) duration(name, text string) time.Duration {
	d, err := timetext.ParseDuration(text)
	if err != nil {
		v.wrong(name, text, err.Error())
		return -1
	}
	return d
}

func (v *validator) positiveDuration(name, text string) time.Duration {
	d := v.duration(name, text)
	if d == 0 {
		v.wrong(name, text, "it must be above zero")
	}
	return d
}

func choice[T ~string](v *validator, name, text string, choices ...T) T {
	var names []string
	for _, c := range choices {
		if strings.EqualFold(text, string(c)) {
			return c
		}
		names = append(names, string(c))
	}
	v.wrong(name, text, "use one of "+strings.Join(names, ", ")+suggest.Hint(text, names))
	return ""
}

const (
	maxTopicName         = 249
	maxShufflePartitions = 4096
)

var legalName = regexp.MustCompile(`^[A-Za-z0-9._-]*$`)

// name holds a name to Kafka's rule for topics. That also keeps it from
// meaning anything more inside a Redis key.
func (v *validator) name(setting, text string, longest int) string {
	if !legalName.MatchString(text) || len(text) > longest || text == "." || text == ".." {
		v.wrong(setting, text, fmt.Sprintf("use up to %d letters, digits, dots, hyphens and underscores", longest))
	}
	return text
}

func isHostPort(address string) bool {
	_, port, err := net.SplitHostPort(address)
	_, portErr := strconv.ParseUint(port, 10, 16)
	return err == nil && portErr == nil
}

func (v *validator) start(text string, times timetext.Format) Start {
	if t, ok := times.ParseTimestamp(text); ok {
		return Start{At: time.UnixMicro(t)}
	}
	latest := strings.EqualFold(text, "latest")
	if !latest && !strings.EqualFold(text, "earliest") {
		v.wrong("START", text, "use earliest, latest, or a time such as 2026-03-01T10:00:00Z")
	}
	return Start{Latest: latest}
}
