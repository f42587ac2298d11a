package config

import (
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// Config holds the validated settings. Printing a Config shows no secret.
type Config struct {
	Brokers         []string // each as host:port
	InputTopics     []string // sorted
	OutputTopic     string   // empty for stdout
	DeadLetterTopic string
	Group           string
	InstanceID      string // may be empty
	Start           Start

	Query     Query
	BadData   BadData
	Upsert    bool
	Timing    Timing
	Formats   Formats
	Functions Functions

	TableFormats map[string]TableFormat // by topic
	GeoIPFile    string                 // a path; may be empty

	IdleTimeout         time.Duration // 0 for never; the least timeout, if AdaptiveIdleTimeout
	AdaptiveIdleTimeout bool          // IDLE_TIMEOUT is unset
	CommitInterval      time.Duration
	Shuffle             Shuffle
	ShufflePartitions   int // 0 for the default, which follows the input
	StateBackup         bool
	LivePrefix          string // empty if no live keys are written
	MemoryLimit         int64  // in bytes, or ContainerMemory or UnlimitedMemory
	accepted            []Change

	Kafka          broker.Options
	Redis          redis.Address // zero if unset
	SchemaRegistry SchemaRegistry
	Telemetry      Telemetry

	// Secrets follows the files that the secrets and certificates above come from.
	Secrets *secret.Files
}

// Load validates an environment, given as os.Environ gives it. The error is an Error that lists every mistake.
// There may be warnings with or without an error.
func Load(environ []string) (cfg *Config, warnings []string, err error) {
	cfg, report := Read(environ)
	if err := report.Err(); err != nil {
		return nil, report.Warnings(), err
	}
	return cfg, report.Warnings(), nil
}

// Read is Load for a caller that has checks of its own to add to the Report. The Config is never nil, but while
// the Report has a mistake the Config serves only to find more mistakes.
func Read(environ []string) (*Config, *Report) {
	report := newReport(environ)
	report.warnOfUnknownNames()

	var s settings
	decode(report, s.topics()...)

	cfg := &Config{Secrets: report.files}
	s.Query.apply(cfg, report)
	s.Time.apply(cfg)
	s.Formats.apply(cfg, report)
	s.Registry.apply(cfg, report)
	s.Functions.apply(cfg)
	s.Tables.apply(cfg)
	s.Pipeline.apply(cfg, report) // after Time, whose zone START is read in
	s.Service.apply(cfg)
	s.Login.apply(cfg, report)
	s.Kafka.apply(cfg, report, s.Pipeline.Brokers.protocol) // after Login, which can call for TLS
	s.Tuning.apply(cfg, report)
	s.Redis.apply(cfg, report)
	s.Telemetry.apply(cfg)
	return cfg, report
}

// LoadKafka is Load for a command that only needs to reach Kafka. It ignores the other settings.
func LoadKafka(environ []string) (dialer broker.Dialer, warnings []string, err error) {
	kafkaOnly := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		return !strings.HasPrefix(entry, Prefix+"BROKERS=") && !strings.HasPrefix(entry, Prefix+"KAFKA_")
	})
	cfg, warnings, err := Load(kafkaOnly)
	if err != nil {
		return broker.Dialer{}, warnings, err
	}
	return cfg.Dialer(), warnings, cfg.RequireBrokers()
}

// LoadTelemetry validates only the settings of the log and the HTTP server, so it opens no file. Beside an error,
// it returns the default for each setting that is wrong.
func LoadTelemetry(environ []string) (Telemetry, error) {
	var (
		s   telemetrySettings
		cfg Config
	)
	report := newReport(environ)
	decode(report, &s)
	s.apply(&cfg)
	return cfg.Telemetry, report.Err()
}
