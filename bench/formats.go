//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"

	library "github.com/twmb/avro"
	"github.com/twmb/avro/ocf"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sessionizer/sessionizer/bench/internal/rig"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/protobuf"
	"github.com/sessionizer/sessionizer/internal/kafka/registry"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

// clickType returns the type of the generated events.
func clickType() *format.Type {
	member := func(name string, kind value.Kind) format.Member {
		return format.Member{Name: name, Type: format.TypeOf(kind)}
	}
	device := format.ObjectOf(
		member("os", value.KindString),
		member("browser", value.KindString),
		member("mobile", value.KindBool),
	)
	return format.ObjectOf(
		member("event_id", value.KindString),
		member("user_id", value.KindString),
		member("ts", value.KindTime),
		member("type", value.KindString),
		member("page", value.KindString),
		member("referrer", value.KindString),
		member("country", value.KindString),
		format.Member{Name: "device", Type: device},
		member("cents", value.KindInt),
	)
}

// encoded returns the events in a format, each after a prefix.
func (b *bench) encoded(e format.Encoder, prefix []byte) iter.Seq[clickstream.Event] {
	return func(yield func(clickstream.Event) bool) {
		encoder := format.NewValueEncoder(e, "", prefix)
		for event := range events(b.events) {
			encoded, err := encoder.Encode(value.JSON(value.Borrow(event.Value)))
			if err != nil {
				panic(err) // Every event has the type that clickType returns.
			}
			event.Value = encoded
			if !yield(event) {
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
	for event := range b.encoded(e, nil) {
		if _, err := container.Write(event.Value); err != nil {
			return err
		}
	}
	return container.Close()
}

func (b *bench) writeDelimited(out *bufio.Writer, e format.Encoder) error {
	for event := range b.encoded(e, nil) {
		if _, err := out.Write(protowire.AppendBytes(out.AvailableBuffer(), event.Value)); err != nil {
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

// runFormats measures the sessions on other formats, and with a WebAssembly function that gives the key.
func (b *bench) runFormats(ctx context.Context) error {
	messages, err := protobuf.NewEncoder("Click", clickType())
	if err != nil {
		return err
	}
	encoders := []format.Encoder{avro.Encoder{Name: "Click", Type: clickType()}, messages}

	module := filepath.Join(filepath.Dir(b.file), "guest.wasm")
	if err := udftest.Compile(ctx, udftest.Guest, module); err != nil {
		return err
	}
	query := strings.Replace(rig.SessionQuery, "user_id", "echo(user_id) AS user_id", 1)
	withFunction := b.with("UDFS="+module, "QUERY="+query)

	workloads, err := b.replayFormats(withFunction, encoders)
	if err != nil {
		return err
	}
	if !b.hasServers() {
		return b.measure(ctx, workloads)
	}

	jsonTopic, err := b.fillKafka(ctx, events(b.events), rig.ByKey)
	if err != nil {
		return err
	}
	defer jsonTopic.close()
	functionTopic := *jsonTopic
	functionTopic.bench = withFunction
	json := jsonTopic.workload("Kafka, JSON", 0, nil)
	workloads = append(workloads, json, functionTopic.workload("Kafka, WASM", functionTarget, json))

	schemas := srfake.New()
	defer schemas.Close()
	for _, e := range encoders {
		topic, err := b.fillEncoded(ctx, schemas.URL(), e)
		if err != nil {
			return fmt.Errorf("filling the topic of %s: %w", e.Format(), err)
		}
		defer topic.close()
		workloads = append(workloads, topic.workload("Kafka, "+string(e.Format()), formatTarget, json))
	}
	return b.measure(ctx, workloads)
}

// replayFormats returns the workloads of replay: on JSON, with the function, and in each encoder's format.
func (b *bench) replayFormats(withFunction *bench, encoders []format.Encoder) ([]*workload, error) {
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
	for _, e := range encoders {
		other, err := b.asFile(e)
		if err != nil {
			return nil, err
		}
		workloads = append(workloads, againstJSON(string(e.Format()), formatTarget, other))
	}
	return workloads, nil
}

// fillEncoded registers an encoder's schema, and writes the events to a topic in the encoder's format.
func (b *bench) fillEncoded(ctx context.Context, registryURL string, e format.Encoder) (*kafkaBench, error) {
	client, err := registry.New(registry.Options{URLs: []string{registryURL}})
	if err != nil {
		return nil, err
	}
	prefix, err := client.Register(ctx, string(e.Format()), e)
	if err != nil {
		return nil, err
	}
	other := b.with("FORMAT="+string(e.Format()), "SCHEMA_REGISTRY_URL="+registryURL)
	return other.fillKafka(ctx, b.encoded(e, prefix), rig.ByKey)
}
