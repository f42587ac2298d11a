package pipeline

import (
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/format/protobuf"
)

// Output says how results are written to the output topic.
type Output struct {
	Value format.Encoder // nil for plain JSON
	Key   format.Encoder // nil for text
}

// output chooses the encoders for a job that has a plan.
func (l loader) output(job *engine.Job) Output {
	formats := l.cfg.Formats
	needsRegistry := formats.OutputValue == format.JSONSchema || formats.OutputKey == format.JSONSchema
	if needsRegistry && !l.report.HasSecret("SCHEMA_REGISTRY_URL") {
		l.report.Failf("output in json_schema has the registry's prefix, so it needs " +
			"SESSIONIZER_SCHEMA_REGISTRY_URL; plain JSON is json")
	}

	var output Output
	if formats.OutputKey != format.RawString {
		output.Key = l.encoder(formats.OutputKey, keySchema())
	}
	if formats.OutputValue != format.JSON {
		output.Value = l.valueEncoder(job)
	}
	return output
}

// valueEncoder returns nil if the results cannot be written in OUTPUT_FORMAT.
func (l loader) valueEncoder(job *engine.Job) format.Encoder {
	outputFormat := l.cfg.Formats.OutputValue
	schema := resultSchema(&job.Plan.Output)

	if outputFormat == format.RawString {
		l.checkRawString(job)
	}
	if outputFormat.NeedsSchema() {
		if l.cfg.Query.SQL == "" && l.cfg.Query.File == "" {
			// KEY and GAP have no way to say CAST, so there a key of unknown type is written as text.
			schema.assumeText()
		}
		if !l.checkColumns(&job.Plan.Output, schema) {
			return nil
		}
	}
	return l.encoder(outputFormat, schema)
}

func (l loader) encoder(outputFormat format.Format, schema outputSchema) format.Encoder {
	switch outputFormat {
	case format.Avro:
		return avro.Encoder{Name: schema.name, Type: schema.object}
	case format.Protobuf:
		encoder, err := protobuf.NewEncoder(schema.name, schema.object, schema.fixedMembers...)
		if err != nil {
			l.report.Failf("SESSIONIZER_OUTPUT_FORMAT=protobuf: %w", err)
		}
		return encoder
	case format.RawString:
		return format.TextEncoder{Type: schema.object}
	case format.JSONSchema:
		return json.PlainEncoder{Type: schema.object, Open: schema.open}
	}
	return json.PlainEncoder{}
}

// checkRawString reports results that one column of text cannot stand for.
func (l loader) checkRawString(job *engine.Job) {
	names := job.Plan.Output.Names
	if len(names) != 1 || names[0] == "" {
		l.report.Failf("SESSIONIZER_OUTPUT_FORMAT=raw_string writes one column as the record, " +
			"so SELECT must name exactly one; concat_ws joins several")
		return
	}
	if !l.cfg.Upsert && needsPane(job) {
		l.report.Failf("SESSIONIZER_OUTPUT_FORMAT=raw_string has no room for _pane, and these results can " +
			"replace earlier ones; set SESSIONIZER_OUTPUT_MODE=upsert")
	}
}

// needsPane reports whether a reader needs _pane to make sense of the results of a query with one column.
func needsPane(job *engine.Job) bool {
	if job.Revises() {
		return true
	}
	// A running aggregate retracts a result that HAVING removes, whose key is erased, or whose WebAssembly
	// function fails.
	last := job.Plan.Last()
	mayRemove := last.Having != nil || job.Plan.ForgetWhen != nil
	return last.IsRunning() && (mayRemove || job.Plan.Output.Columns[0].CallsExternal())
}
