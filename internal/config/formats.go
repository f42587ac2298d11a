package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
)

// formatSettings say how the input's records and the results are written.
type formatSettings struct {
	Format           valueFormat  `envconfig:"SESSIONIZER_FORMAT" default:"json" desc:"The format of the records' values: 'json', 'json_schema', 'connect_json', 'avro', 'protobuf' or 'raw_string'."`
	Framing          framing      `envconfig:"SESSIONIZER_FRAMING" default:"none" desc:"How one record holds several events: 'newline' or 'array'. With 'none', each record is one event."`
	SchemaFile       string       `envconfig:"SESSIONIZER_SCHEMA_FILE" desc:"An '.avsc' or '.proto' file with the schema of the records' values, for records that lack the registry's prefix."`
	SchemaMessage    string       `envconfig:"SESSIONIZER_SCHEMA_MESSAGE" unset:"the file's outermost type" desc:"The name of the Protobuf message or the Avro record in 'SCHEMA_FILE' that the values are read as."`
	KeyFormat        keyFormat    `envconfig:"SESSIONIZER_KEY_FORMAT" unset:"'raw_string'" desc:"The format of the records' keys: any choice of 'FORMAT', or 'int', 'long', 'uuid' or 'hex'. With any format but 'raw_string', the field '_key' holds the decoded key." see:"[keys](formats.md#keys)"`
	KeySchemaFile    string       `envconfig:"SESSIONIZER_KEY_SCHEMA_FILE" desc:"An '.avsc' or '.proto' file with the schema of the records' keys, for keys that lack the registry's prefix."`
	KeySchemaMessage string       `envconfig:"SESSIONIZER_KEY_SCHEMA_MESSAGE" unset:"the file's outermost type" desc:"The name of the Protobuf message or the Avro record in 'KEY_SCHEMA_FILE' that the keys are read as."`
	OutputFormat     outputFormat `envconfig:"SESSIONIZER_OUTPUT_FORMAT" default:"json" desc:"The format of the results in 'OUTPUT_TOPIC': 'json', 'json_schema', 'avro', 'protobuf' or 'raw_string'. Printed results are always JSON."`
	OutputKeyFormat  outputFormat `envconfig:"SESSIONIZER_OUTPUT_KEY_FORMAT" default:"raw_string" desc:"The format of the results' keys, with the same choices as 'OUTPUT_FORMAT'."`
}

// Formats says how the input's records and the results are written.
type Formats struct {
	Value       Encoding
	Key         Encoding
	Framing     format.Framing
	OutputValue format.Format
	OutputKey   format.Format
}

// Encoding says how the input's values or keys are written.
type Encoding struct {
	Format        format.Format // empty for keys whose format is not set
	SchemaFile    string        // a path; may be empty
	SchemaMessage string        // a type in SchemaFile; empty for the outermost
}

func (s *formatSettings) apply(cfg *Config, report *Report) {
	cfg.Formats = Formats{
		Value: Encoding{
			Format:        format.Format(s.Format),
			SchemaFile:    s.SchemaFile,
			SchemaMessage: s.SchemaMessage,
		},
		Key: Encoding{
			Format:        format.Format(s.KeyFormat),
			SchemaFile:    s.KeySchemaFile,
			SchemaMessage: s.KeySchemaMessage,
		},
		Framing:     format.Framing(s.Framing),
		OutputValue: format.Format(s.OutputFormat),
		OutputKey:   format.Format(s.OutputKeyFormat),
	}

	if s.SchemaMessage != "" && s.SchemaFile == "" {
		report.Warnf("SESSIONIZER_SCHEMA_MESSAGE does nothing without SESSIONIZER_SCHEMA_FILE")
	}
	if s.KeySchemaMessage != "" && s.KeySchemaFile == "" {
		report.Warnf("SESSIONIZER_KEY_SCHEMA_MESSAGE does nothing without SESSIONIZER_KEY_SCHEMA_FILE")
	}
	if values := cfg.Formats.Value.Format; !canSplit(cfg.Formats.Framing, values) {
		report.Reject("FRAMING", fmt.Sprintf("it cannot split %s; a query splits an array field with UNNEST", values))
	}
}

// canSplit reports whether a framing can find the events in records of a format.
func canSplit(framing format.Framing, values format.Format) bool {
	switch framing {
	case format.Newline:
		return !values.NeedsSchema()
	case format.Array:
		return !values.NeedsSchema() && values != format.RawString
	}
	return true
}

// The formats that each setting takes.
var (
	outputFormats = []format.Format{format.JSON, format.JSONSchema, format.Avro, format.Protobuf, format.RawString}
	valueFormats  = slices.Concat(outputFormats, []format.Format{format.ConnectJSON})
	keyFormats    = slices.Concat(valueFormats, []format.Format{
		format.IntKey, format.LongKey, format.UUIDKey, format.HexKey,
	})
)

// outputFormat is a format that results can be written in.
type outputFormat format.Format

func (f *outputFormat) Decode(text string) error {
	return choose((*format.Format)(f), text, outputFormats...)
}

// valueFormat is a format that the records' values can be read in.
type valueFormat format.Format

func (f *valueFormat) Decode(text string) error {
	return choose((*format.Format)(f), text, valueFormats...)
}

// keyFormat is a format that the records' keys can be read in.
type keyFormat format.Format

func (f *keyFormat) Decode(text string) error {
	return choose((*format.Format)(f), text, keyFormats...)
}

// framing is newline or array, or none for the zero format.Framing.
type framing format.Framing

func (f *framing) Decode(text string) error {
	if strings.EqualFold(text, "none") {
		*f = ""
		return nil
	}
	return choose((*format.Framing)(f), text, format.Newline, format.Array)
}
