package pipeline

import (
	"cmp"
	"errors"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/statestore/redis"
)

// ForService returns a config.Error unless the settings name an input that can be read, and a Redis.
func (p *Pipeline) ForService() error {
	if p.Redis == (redis.Address{}) {
		noRedis := config.Errorf("SESSIONIZER_REDIS_URL is required, such as redis://localhost:6379")
		return errors.Join(p.ForPreview(), noRedis)
	}
	return p.ForPreview()
}

// ForPreview returns a config.Error unless the settings name an input that can be read.
func (p *Pipeline) ForPreview() error {
	if len(p.InputTopics) == 0 {
		return errors.Join(p.RequireBrokers(), config.Errorf("SESSIONIZER_INPUT_TOPICS is required"))
	}
	return cmp.Or(p.RequireBrokers(), p.ForTopics())
}

// ForTopics returns a config.Error if the values or the keys of a topic's records need a schema, and have no
// source for it.
func (p *Pipeline) ForTopics() error {
	return cmp.Or(requireSchema(valueSettings, p.Job.Input.Value), requireSchema(keySettings, p.Job.Input.Key))
}

func requireSchema(names encodingSettings, encoding format.Encoding) error {
	hasSource := encoding.Schema != nil || encoding.Registry != nil
	if hasSource || !encoding.Format.NeedsSchema() {
		return nil
	}
	return config.Errorf("SESSIONIZER_%s=%s needs SESSIONIZER_SCHEMA_REGISTRY_URL, or else SESSIONIZER_%s, "+
		"to read a topic", names.format, encoding.Format, names.schemaFile)
}

// ForReplay returns a config.Error if the job needs something that Kafka's records have and files do not.
func (p *Pipeline) ForReplay() error {
	var mistakes []error
	if p.Job.Plan.KeyedByRecordKey() {
		mistakes = append(mistakes, config.Errorf(
			"files have no Kafka key: set SESSIONIZER_KEY to a field, or group by one in SESSIONIZER_QUERY"))
	}
	if values := p.Job.Input.Value; values.Format == format.Protobuf && values.Schema == nil {
		mistakes = append(mistakes, config.Errorf(
			"files do not name their Protobuf schema: set SESSIONIZER_SCHEMA_FILE"))
	}
	if p.Job.Plan.TimedByRecord() {
		mistakes = append(mistakes, config.Errorf(
			"files have no Kafka timestamp: set SESSIONIZER_TIME to the field that holds the event time"))
	}
	return errors.Join(mistakes...)
}
