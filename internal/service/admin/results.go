package admin

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/emit"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/format/protobuf"
	"github.com/sessionizer/sessionizer/internal/pipeline"
)

// This file reads the records of an upsert topic, and says how each stands to a reset's starting time.

// standing is what a reset makes of a row of the output.
type standing uint8

const (
	// unconcerned is a tombstone, a record that is no result, or a result that ends before the starting time.
	unconcerned standing = iota
	// superseded is a result whose events are all read again, or a running key that starts again from nothing.
	superseded
	// straddling is a window that starts before the starting time, and ends after it.
	straddling
	// timeless is a result whose time cannot be read.
	timeless
	// foreign is a result of another group.
	foreign

	standings
)

// row is what counts of a record of the output.
type row struct {
	standing standing
	start    int64 // of a straddling window
}

// resultKey matches the key of an upserted result, which holds the _id in every format of keys.
var resultKey = regexp.MustCompile(`[0-9a-f]{32}`)

// maxResultKeyBytes allows for the registry's prefix, and the JSON around an _id.
const maxResultKeyBytes = 80

// The columns that a resultReader decodes.
const (
	idColumn = iota
	startColumn
	endColumn
	timeColumn
)

var resultFields = []format.Field{
	idColumn:    {Path: format.Path{{Name: "_id"}}},
	startColumn: {Path: format.Path{{Name: "window"}, {Name: "start"}}},
	endColumn:   {Path: format.Path{{Name: "window"}, {Name: "end"}}},
	timeColumn:  {Path: format.Path{{Name: "_timestamp"}}},
}

// resultReader judges the records of the output topic.
type resultReader struct {
	pipe *pipeline.Pipeline
	from startingTime
	// encoded reads OUTPUT_FORMAT, and is nil if that has no members. plain reads JSON, which the group may have
	// written under earlier settings.
	encoded, plain *decode.Decoder
}

func newResultReader(pipe *pipeline.Pipeline, from startingTime) (*resultReader, error) {
	r := &resultReader{pipe: pipe, from: from, plain: decode.NewDecoder(format.Input{}, resultFields)}
	encoder := pipe.Output.Value
	if encoder == nil || encoder.Format() == format.RawString {
		return r, nil
	}
	encoding, err := encodingOf(pipe, encoder)
	if err != nil {
		return nil, fmt.Errorf("reading the schema of the results: %w", err)
	}
	r.encoded = decode.NewDecoder(format.Input{Value: encoding}, resultFields)
	return r, nil
}

// encodingOf returns how to read what an encoder writes.
func encodingOf(pipe *pipeline.Pipeline, encoder format.Encoder) (encoding format.Encoding, err error) {
	encoding.Format = encoder.Format()
	switch {
	case pipe.Registry != nil:
		encoding.Registry = pipe.Registry
	case encoding.Format == format.Avro:
		encoding.Schema, err = avro.Parse(encoder.Schema())
	case encoding.Format == format.Protobuf:
		file, err := protobuf.Parse("result.proto", encoder.Schema(), func(string) (string, bool) { return "", false })
		if err != nil {
			return encoding, err
		}
		encoding.Schema, err = file.Message("")
		return encoding, err
	}
	return encoding, err
}

// judge returns the row of a record whose key could be that of a result.
func (r *resultReader) judge(ctx context.Context, from record.Partition, result record.Record) (row, error) {
	if result.Value == nil {
		return row{}, nil
	}
	group := slices.IndexFunc(result.Headers, func(header record.Header) bool { return header.Key == emit.GroupHeader })
	if group >= 0 && string(result.Headers[group].Value) != r.pipe.Group {
		return row{standing: foreign}, nil
	}

	for _, decoder := range []*decode.Decoder{r.encoded, r.plain} {
		if decoder == nil {
			continue
		}
		columns, err := r.decode(ctx, decoder, from, result)
		if err != nil {
			return row{}, err
		}
		// A record that is read by the wrong schema may give any values, but not the _id of its own key.
		if id := columns[idColumn].At(0).Text; resultKey.MatchString(id) && bytes.Contains(result.Key, []byte(id)) {
			return r.judgeByTime(columns), nil
		}
	}

	isText := r.pipe.Output.Value != nil && r.encoded == nil
	switch {
	case group < 0 && !isText:
		return row{}, nil
	case r.from == alwaysStarted:
		return row{standing: superseded}, nil
	}
	return row{standing: timeless}, nil
}

func (r *resultReader) judgeByTime(columns []column.Column) row {
	start, hasWindow := columns[startColumn].At(0).Timestamp()
	end, _ := columns[endColumn].At(0).Timestamp()
	newest, hasTime := columns[timeColumn].At(0).Timestamp()
	from := int64(r.from)

	switch {
	case r.from == alwaysStarted, hasWindow && start >= from, !hasWindow && hasTime && newest >= from:
		return row{standing: superseded}
	case hasWindow && end > from:
		return row{standing: straddling, start: start}
	case !hasWindow && !hasTime:
		return row{standing: timeless}
	}
	return row{}
}

// decode returns the resultFields of one record, which are NULL if it cannot be read. It waits for the record's schema.
func (r *resultReader) decode(
	ctx context.Context, decoder *decode.Decoder, from record.Partition, result record.Record,
) ([]column.Column, error) {
	for began := time.Now(); ; {
		batch, _, pending := decoder.Decode(from, []record.Record{result})
		if pending == nil {
			return batch.Columns, nil
		}
		if time.Since(began) > StartTimeout {
			return nil, fmt.Errorf("the schema registry has not answered for the result at %s: %w",
				result.Origin(from), pending)
		}

		select {
		case <-r.pipe.Registry.Answered():
		case <-time.After(time.Second):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
