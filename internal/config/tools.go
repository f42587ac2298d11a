package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
)

// ForPreview returns an Error unless the settings name an input.
func (c *Config) ForPreview() error {
	if len(c.InputTopics) == 0 {
		return Error{errors.Join(c.needBrokers(), Errorf("%sINPUT_TOPICS is required", Prefix))}
	}
	return cmp.Or(c.needBrokers(), c.ForTopics())
}

// LoadBrokers is Load for a command that only needs to reach Kafka. It ignores the other settings.
func LoadBrokers(environ []string) ([]string, error) {
	cfg, _, err := Load(slices.DeleteFunc(slices.Clone(environ), func(entry string) bool { return !strings.HasPrefix(entry, Prefix+"BROKERS=") }))
	if err != nil {
		return nil, err
	}
	return cfg.Brokers, cfg.needBrokers()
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
