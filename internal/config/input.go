package config

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/protobuf"
	"github.com/sessionizer/sessionizer/internal/kafka/registry"
)

const maxSchemaBytes = 16 << 20

// The formats that each setting takes.
var (
	outputFormats = []format.Format{format.JSON, format.JSONSchema, format.Avro, format.Protobuf, format.RawString}
	valueFormats  = slices.Concat(outputFormats, []format.Format{format.ConnectJSON})
	keyFormats    = slices.Concat(valueFormats, []format.Format{format.IntKey, format.LongKey, format.UUIDKey, format.HexKey})
)

func (v *validator) input(s *settings, schemas *registry.Client) format.Input {
	in := format.Input{
		Value: v.encoding("", s.Format, valueFormats, s.SchemaFile, s.SchemaMessage),
		Key:   v.encoding("KEY_", s.KeyFormat, keyFormats, s.KeySchemaFile, s.KeySchemaMessage),
		Zone:  v.zone(s.TimeZone),
	}
	if schemas != nil {
		in.Value.Registry, in.Key.Registry = schemas, schemas
	}
	if s.Framing != "" && !strings.EqualFold(s.Framing, "none") {
		in.Framing = choice(v, "FRAMING", s.Framing, format.Newline, format.Array)
	}
	if in.Framing != "" && in.Value.Format.NeedsSchema() || in.Framing == format.Array && in.Value.Format == format.RawString {
		v.wrong("FRAMING", s.Framing, fmt.Sprintf("it cannot split %s; a query splits an array field with UNNEST", in.Value.Format))
	}
	return in
}

func (v *validator) zone(name string) *time.Location {
	zone, err := timetext.LoadZone(name)
	if err != nil {
		v.wrong("TIME_ZONE", name, err.Error())
		return time.UTC
	}
	return zone
}

// encoding reads the settings whose names have a prefix.
func (v *validator) encoding(prefix, name string, choices []format.Format, path, message string) (e format.Encoding) {
	if name != "" {
		e.Format = choice(v, prefix+"FORMAT", name, choices...)
	}
	var err error
	switch {
	case path == "" && message != "":
		v.warnings = append(v.warnings, Prefix+prefix+"SCHEMA_MESSAGE does nothing without "+Prefix+prefix+"SCHEMA_FILE")
	case path == "":
	case e.Format == format.Avro:
		e.Schema, err = readAvro(path, message)
	case e.Format == format.Protobuf:
		e.Schema, err = v.readProtobuf(prefix, path, message)
	default:
		err = fmt.Errorf("set %s%sFORMAT to avro or protobuf; the other formats need no schema", Prefix, prefix)
	}
	if err != nil {
		v.wrong(prefix+"SCHEMA_FILE", path, err.Error())
		e.Schema = nil
	}
	return e
}

func readSchema(path string) (string, error) {
	text, err := readText(path, maxSchemaBytes)
	if len(text) > maxSchemaBytes {
		err = fmt.Errorf("the file is over the limit of %d MiB", maxSchemaBytes>>20)
	}
	return text, err
}

func readAvro(path, record string) (format.Schema, error) {
	text, err := readSchema(path)
	if err != nil {
		return nil, err
	}
	schema, err := avro.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("it is no Avro schema in JSON (.avsc): %w", err)
	}
	if record == "" {
		return schema, nil
	}
	return schema.Named(record)
}

// readProtobuf looks for imports in the file's folder, and then in those above it.
func (v *validator) readProtobuf(prefix, path, message string) (format.Schema, error) {
	text, err := readSchema(path)
	if err != nil {
		return nil, err
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	file, err := protobuf.Parse(filepath.Base(path), text, func(imported string) (string, bool) {
		for at := absolute; at != filepath.Dir(at); at = filepath.Dir(at) {
			if text, err := readSchema(filepath.Join(filepath.Dir(at), imported)); err == nil {
				return text, true
			}
		}
		return "", false
	})
	if err != nil {
		return nil, err
	}
	m, err := file.Message(message)
	if err != nil {
		return nil, fmt.Errorf("in %s%sSCHEMA_MESSAGE, %w", Prefix, prefix, err)
	}
	if message == "" && len(file.Roots()) > 1 {
		v.warnings = append(v.warnings, fmt.Sprintf("%s has several messages, and records are read as %s; %s%sSCHEMA_MESSAGE names another", path, m.Name, Prefix, prefix))
	}
	return m, nil
}

// ForTopics returns an Error if records could not be decoded.
func (c *Config) ForTopics() error {
	for i, e := range []format.Encoding{c.Job.Input.Value, c.Job.Input.Key} {
		if prefix := Prefix + strings.Repeat("KEY_", i); e.Format.NeedsSchema() && e.Schema == nil && e.Registry == nil {
			return Errorf("%sFORMAT=%s needs %sSCHEMA_REGISTRY_URL, or else %sSCHEMA_FILE, to read a topic", prefix, e.Format, Prefix, prefix)
		}
	}
	return nil
}
