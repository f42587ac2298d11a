package config

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sethvargo/go-envconfig"

	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/kafka/registry"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// Config is the validated settings.
type Config struct {
	Job       engine.Job
	Output    Output
	Registry  *registry.Client // nil if unset
	Telemetry Telemetry
	Secrets   *secret.Files

	Brokers         []string
	Kafka           broker.Options
	InputTopics     []string // sorted
	OutputTopic     string   // empty for stdout
	DeadLetterTopic string
	Group           string
	InstanceID      string        // may be empty
	Redis           redis.Address // zero if unset

	IdleTimeout       time.Duration
	CommitInterval    time.Duration
	Start             Start
	Shuffle           Shuffle
	ShufflePartitions int // 0 for as many as the input has
	Upsert            bool
	StateBackup       bool
	MemoryLimit       int64 // in bytes, or ContainerMemory
	accepted          []Change
}

// Start says where a group with no offsets begins. The zero Start is the earliest.
type Start struct {
	Latest bool
	At     time.Time
}

// Shuffle says when rows are routed by key through an internal topic.
type Shuffle string

// The choices.
const (
	ShuffleAuto   Shuffle = "auto"
	ShuffleNever  Shuffle = "never"
	ShuffleAlways Shuffle = "always"
)

// Error is a mistake in the settings or the query.
type Error struct{ error }

func (e Error) Unwrap() error { return e.error }

// Errorf returns an Error.
func Errorf(message string, args ...any) error { return Error{fmt.Errorf(message, args...)} }

// Load validates an environment, given as os.Environ gives it. It reports every
// mistake at once, in an Error. There may be warnings in either case.
func Load(environ []string) (cfg *Config, warnings []string, err error) {
	v, s, err := read(environ)
	if err != nil {
		return nil, nil, err
	}
	v.checkNames()
	cfg = &Config{Registry: v.registry(s), Secrets: v.files}
	cfg.Job = v.job(s, v.input(s, cfg.Registry))
	v.service(s, cfg)
	cfg.Output, cfg.Telemetry = v.output(s, cfg), v.telemetry(s)
	if err := v.err(); err != nil {
		return nil, v.warnings, err
	}
	return cfg, v.warnings, nil
}

// read returns the settings as text, and a validator for them.
func read(environ []string) (*validator, *settings, error) {
	v := &validator{given: map[string]string{}, files: new(secret.Files)}
	for _, entry := range environ {
		name, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(name, Prefix); ok {
			v.given[name] = strings.TrimSpace(text)
		}
	}
	maps.DeleteFunc(v.given, func(_, text string) bool { return text == "" })
	var s settings
	if err := envconfig.ProcessWith(context.Background(), &envconfig.Config{Target: &s, Lookuper: envconfig.MapLookuper(v.given)}); err != nil {
		return nil, nil, Error{err}
	}
	return v, &s, nil
}

// err returns an Error with every mistake so far, or nil.
func (v *validator) err() error {
	if len(v.errors) == 0 {
		return nil
	}
	return Error{errors.Join(v.errors...)}
}

func (v *validator) checkNames() {
	var known []string
	for _, setting := range Settings() {
		known = append(known, setting.Name)
	}
	for _, name := range slices.Sorted(maps.Keys(v.given)) {
		switch {
		case slices.Contains(known, name):
		case strings.HasPrefix(name, "PORT"), strings.HasPrefix(name, "SERVICE_"): // Kubernetes injects these
		default:
			nearest, _ := suggest.Nearest(name, known)
			if i := slices.IndexFunc(known, func(k string) bool { return strings.Contains("_"+k+"_", "_"+name+"_") }); i >= 0 {
				nearest = known[i]
			}
			warning := Prefix + name + " is not a setting; `sessionizer help` lists them"
			if nearest != "" {
				warning = fmt.Sprintf("%s%s is not a setting; the nearest is %s%s", Prefix, name, Prefix, nearest)
			}
			v.warnings = append(v.warnings, warning)
		}
	}
}

// JournalTopic returns the name of the group's journal.
func (c *Config) JournalTopic() string { return c.Group + "-journal" }

// ForService returns an Error unless the settings are enough for the service.
func (c *Config) ForService() error {
	if c.Redis == (redis.Address{}) {
		return Error{errors.Join(c.ForPreview(), Errorf("%sREDIS_URL is required, such as redis://localhost:6379", Prefix))}
	}
	return c.ForPreview()
}

// Shuffles returns the stages, from 0, whose rows come through a shuffle topic,
// for an input of so many partitions. SHUFFLE speaks only of the first.
func (c *Config) Shuffles(partitions int) (stages []int) {
	plan := c.Job.Plan
	placed := plan.KeyedByRecordKey() && c.Job.Input.Key.HasOneSpelling()
	first := len(c.InputTopics) > 1 || partitions > 1 && !placed
	if c.Shuffle != ShuffleAuto {
		first = c.Shuffle == ShuffleAlways
	}
	for number, stage := range plan.Stages {
		if number == 0 && first && !plan.Stateless() || stage.Exchange && (first || partitions > 1) {
			stages = append(stages, number)
		}
	}
	return stages
}

// ShuffleTopic returns the name of the shuffle topic before a stage.
func (c *Config) ShuffleTopic(stage int) string {
	if stage == 0 {
		return c.Group + "-shuffle"
	}
	return fmt.Sprintf("%s-shuffle-%d", c.Group, stage+1)
}

// ForReplay returns an Error if the job needs what only Kafka records have.
func (c *Config) ForReplay() error {
	var mistakes []error
	if c.Job.Plan.KeyedByRecordKey() {
		mistakes = append(mistakes, Errorf("files have no Kafka key: set %sKEY to a field, or group by one in %sQUERY", Prefix, Prefix))
	}
	if in := c.Job.Input.Value; in.Format == format.Protobuf && in.Schema == nil {
		mistakes = append(mistakes, Errorf("files do not name their Protobuf schema: set %sSCHEMA_FILE", Prefix))
	}
	if c.Job.Plan.TimedByRecord() {
		mistakes = append(mistakes, Errorf("files have no Kafka timestamp: set %sTIME to the field that holds the event time", Prefix))
	}
	return errors.Join(mistakes...)
}
