//go:build linux

package main

import (
	"bufio"
	"context"
	"iter"
	"os"
	"path/filepath"
	"slices"

	library "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

// encoded returns the events in a format.
func (b *bench) encoded(e format.Encoder) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		encode := rig.Transcoder(e, nil)
		for event := range events(b.events) {
			if !yield(encode(event.Value)) {
				return
			}
		}
	}
}

// with returns a copy of the bench that has more settings.
func (b *bench) with(settings ...string) *bench {
	other := *b
	other.settings = slices.Concat(b.settings, rig.Environ(settings...))
	return &other
}

// asFile returns a copy of the bench whose file is in another format: an Avro container, or Protobuf
// messages that each follow their length.
func (b *bench) asFile(e format.Encoder) (*bench, error) {
	path := filepath.Join(filepath.Dir(b.file), "events."+string(e.Format()))
	schemaPath := path + ".schema"
	if err := os.WriteFile(schemaPath, []byte(e.Schema()), 0o600); err != nil {
		return nil, err
	}

	write := b.writeDelimited
	if e.Format() == format.Avro {
		write = b.writeContainer
	}
	if err := rig.WriteFile(path, func(out *bufio.Writer) error { return write(out, e) }); err != nil {
		return nil, err
	}

	other := b.with("FORMAT="+string(e.Format()), "SCHEMA_FILE="+schemaPath)
	other.file = path
	return other, nil
}

func (b *bench) writeContainer(out *bufio.Writer, e format.Encoder) error {
	container, err := ocf.NewWriter(out, library.MustParse(e.Schema()))
	if err != nil {
		return err
	}
	for event := range b.encoded(e) {
		if _, err := container.Write(event); err != nil {
			return err
		}
	}
	return container.Close()
}

func (b *bench) writeDelimited(out *bufio.Writer, e format.Encoder) error {
	for event := range b.encoded(e) {
		if _, err := out.Write(protowire.AppendBytes(out.AvailableBuffer(), event)); err != nil {
			return err
		}
	}
	return nil
}

// The least that each rate should be, as a multiple of the rate on JSON.
const (
	formatTarget   = 1
	functionTarget = 0.5
)

// runFormats replays the sessions on other formats, and with a WebAssembly function that gives the key.
func (b *bench) runFormats(ctx context.Context) error {
	module := filepath.Join(filepath.Dir(b.file), "guest.wasm")
	if err := udftest.Compile(ctx, udftest.Guest, module); err != nil {
		return err
	}
	withFunction := b.with("UDFS="+module, "QUERY="+rig.FunctionQuery)

	json := &workload{name: "replay, JSON", measure: b.replay}
	againstJSON := func(name string, target float64, other *bench) *workload {
		return &workload{
			name:    "replay, " + name,
			target:  target,
			base:    json,
			measure: other.replay,
		}
	}

	workloads := []*workload{json, againstJSON("WASM", functionTarget, withFunction)}
	for _, name := range []format.Format{format.Avro, format.Protobuf} {
		encoder, err := rig.ClickEncoder(name)
		if err != nil {
			return err
		}
		other, err := b.asFile(encoder)
		if err != nil {
			return err
		}
		workloads = append(workloads, againstJSON(string(name), formatTarget, other))
	}
	return b.measure(ctx, workloads)
}
