package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// ForPreview returns an Error unless the settings name an input.
func (c *Config) ForPreview() error {
	if len(c.InputTopics) == 0 {
		return Error{errors.Join(c.needBrokers(), Errorf("%sINPUT_TOPICS is required", Prefix))}
	}
	return cmp.Or(c.needBrokers(), c.ForTopics())
}

// LoadKafka is Load for a command that only needs to reach Kafka. It ignores the other settings.
func LoadKafka(environ []string) (dialer broker.Dialer, warnings []string, err error) {
	cfg, warnings, err := Load(slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		return !strings.HasPrefix(entry, Prefix+"BROKERS=") && !strings.HasPrefix(entry, Prefix+"KAFKA_")
	}))
	if err != nil {
		return dialer, warnings, err
	}
	return cfg.Dialer(), warnings, cfg.needBrokers()
}

func (c *Config) needBrokers() error {
	if len(c.Brokers) == 0 {
		return Errorf("%sBROKERS is required, such as localhost:9092", Prefix)
	}
	return nil
}

// IsTopicName reports whether Kafka allows a topic's name.
func IsTopicName(name string) bool {
	v := &validator{}
	return v.name("", name, maxTopicName) != "" && len(v.errors) == 0
}
