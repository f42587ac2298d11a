package pipeline

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/protobuf"
	"github.com/sessionizer/sessionizer/internal/kafka/registry"
)

const maxSchemaBytes = 16 << 20

// encodingSettings holds the names of the settings that describe the records' values, or their keys.
type encodingSettings struct {
	format        string
	schemaFile    string
	schemaMessage string
}

var (
	valueSettings = encodingSettings{
		format:        "FORMAT",
		schemaFile:    "SCHEMA_FILE",
		schemaMessage: "SCHEMA_MESSAGE",
	}
	keySettings = encodingSettings{
		format:        "KEY_FORMAT",
		schemaFile:    "KEY_SCHEMA_FILE",
		schemaMessage: "KEY_SCHEMA_MESSAGE",
	}
)

// input returns how the records are written, with the schemas from their files. The client may be nil.
func (l loader) input(client *registry.Client) format.Input {
	input := format.Input{
		Value:   l.encoding(valueSettings, l.cfg.Formats.Value),
		Key:     l.encoding(keySettings, l.cfg.Formats.Key),
		Framing: l.cfg.Formats.Framing,
		Zone:    l.cfg.Timing.Format.Zone(),
	}
	if client != nil { // a nil pointer would make an interface that is not nil
		input.Value.Registry = client
		input.Key.Registry = client
	}
	return input
}

func (l loader) encoding(names encodingSettings, settings config.Encoding) format.Encoding {
	encoding := format.Encoding{Format: settings.Format}
	if settings.SchemaFile == "" {
		return encoding
	}

	schema, err := l.readSchema(names, settings)
	if err != nil {
		l.report.Reject(names.schemaFile, err.Error())
		return encoding
	}
	encoding.Schema = schema
	return encoding
}

func (l loader) readSchema(names encodingSettings, settings config.Encoding) (format.Schema, error) {
	if !settings.Format.NeedsSchema() {
		return nil, fmt.Errorf("set SESSIONIZER_%s to avro or protobuf; the other formats need no schema", names.format)
	}

	text, err := readSchemaText(settings.SchemaFile)
	if err != nil {
		return nil, err
	}
	if settings.Format == format.Avro {
		return parseAvro(text, settings.SchemaMessage)
	}
	return l.parseProtobuf(text, names, settings)
}

// parseAvro returns the named record of a schema, or the whole schema if the name is empty.
func parseAvro(text, recordName string) (format.Schema, error) {
	schema, err := avro.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("it is no Avro schema in JSON (.avsc): %w", err)
	}
	if recordName == "" {
		return schema, nil
	}
	return schema.Named(recordName)
}

func (l loader) parseProtobuf(text string, names encodingSettings, settings config.Encoding) (format.Schema, error) {
	path, err := filepath.Abs(settings.SchemaFile)
	if err != nil {
		return nil, err
	}
	file, err := protobuf.Parse(filepath.Base(path), text, func(imported string) (string, bool) {
		return findImport(filepath.Dir(path), imported)
	})
	if err != nil {
		return nil, err
	}

	message, err := file.Message(settings.SchemaMessage)
	if err != nil {
		return nil, fmt.Errorf("in SESSIONIZER_%s, %w", names.schemaMessage, err)
	}
	if settings.SchemaMessage == "" && len(file.Roots()) > 1 {
		l.report.Warnf("%s has several messages, and records are read as %s; SESSIONIZER_%s names another",
			settings.SchemaFile, message.Name, names.schemaMessage)
	}
	return message, nil
}

// findImport looks for an imported .proto file in a folder, and then in each folder above it.
func findImport(folder, imported string) (text string, found bool) {
	for {
		if text, err := readSchemaText(filepath.Join(folder, imported)); err == nil {
			return text, true
		}

		parent := filepath.Dir(folder)
		if parent == folder {
			return "", false
		}
		folder = parent
	}
}

func readSchemaText(path string) (string, error) {
	text, err := readText(path, maxSchemaBytes)
	if len(text) > maxSchemaBytes {
		return "", fmt.Errorf("the file is over the limit of %d MiB", maxSchemaBytes>>20)
	}
	return text, err
}

// readText reads a file as UTF-8, or as its byte order mark says. It reads up to one byte more than maxBytes, so
// that the caller can tell a file that is too long.
func readText(path string, maxBytes int64) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()

	decoded := transform.NewReader(file, unicode.BOMOverride(transform.Nop))
	text, err := io.ReadAll(io.LimitReader(decoded, maxBytes+1))
	if err != nil {
		return "", err
	}
	if len(text) == 0 {
		return "", errors.New("the file is empty")
	}
	return string(text), nil
}
