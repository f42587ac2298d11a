package config

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
)

// tableSettings describe the data that a query looks things up in.
type tableSettings struct {
	Formats   tableFormats `envconfig:"SESSIONIZER_TABLE_FORMATS" unset:"the input's formats" desc:"The formats of the topics that a query joins, as 'topic=format' with commas between them. A format is any choice of 'FORMAT'. The keys of such a topic are text, unless a choice of 'KEY_FORMAT' follows a slash, as in 'plans=avro/long'."`
	GeoIPFile string       `envconfig:"SESSIONIZER_GEOIP_FILE" desc:"A database of cities or countries in MaxMind's format ('.mmdb'), which the function 'geoip' reads."`
}

// TableFormat says how the records of a table's topic are written.
type TableFormat struct {
	Value format.Format
	Key   format.Format // empty if it is not given
}

func (s *tableSettings) apply(cfg *Config) {
	cfg.TableFormats = s.Formats
	cfg.GeoIPFile = s.GeoIPFile
}

// tableFormats maps the name of a table's topic to its formats.
type tableFormats map[string]TableFormat

func (f *tableFormats) Decode(text string) error {
	byTopic := tableFormats{}
	for _, item := range splitList(text) {
		topic, formats, _ := strings.Cut(item, "=")
		topic = strings.TrimSpace(topic)
		if topic == "" || formats == "" {
			return invalid(item, "write a topic and its format, such as plans=avro")
		}
		parsed, err := parseTableFormat(formats)
		if err != nil {
			return err
		}
		if earlier, isListed := byTopic[topic]; isListed && earlier != parsed {
			return invalid(item, "the topic is listed with another format too")
		}
		byTopic[topic] = parsed
	}
	*f = byTopic
	return nil
}

func parseTableFormat(text string) (parsed TableFormat, err error) {
	values, keys, hasKeys := strings.Cut(text, "/")
	err = choose(&parsed.Value, strings.TrimSpace(values), valueFormats...)
	if err == nil && hasKeys {
		err = choose(&parsed.Key, strings.TrimSpace(keys), keyFormats...)
	}
	return parsed, err
}
