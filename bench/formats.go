//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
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
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/protobuf"
	"github.com/sessionizer/sessionizer/internal/kafka/registry"
	"github.com/sessionizer/sessionizer/internal/tools/clickstream"
	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

func clickType() *format.Type {
	members := func(kind value.Kind, names ...string) (all []format.Member) {
		for _, name := range names {
			all = append(all, format.Member{Name: name, Type: format.TypeOf(kind)})
		}
		return all
	}
	device := format.ObjectOf(append(members(value.KindString, "os", "browser"), members(value.KindBool, "mobile")...)...)
	return format.ObjectOf(slices.Concat(members(value.KindString, "event_id", "user_id"), members(value.KindTime, "ts"),
		members(value.KindString, "type", "page", "referrer", "country"), []format.Member{{Name: "device", Type: device}}, members(value.KindInt, "cents"))...)
}

// encoded returns the events in a format, each after a prefix.
func (b *bench) encoded(e format.Encoder, prefix []byte) iter.Seq[clickstream.Event] {
	return func(yield func(clickstream.Event) bool) {
		var buffer []byte
		for event := range events(b.events) {
			var err error
			buffer, err = e.Append(append(buffer[:0], prefix...), value.Borrow(event.Value))
			if err != nil {
				panic(err) // clickType is that of the events
			}
			event.Value = buffer
			if !yield(event) {
				return
			}
		}
	}
}

// with returns the benchmark with more settings.
func (b *bench) with(settings ...string) *bench {
	other := *b
	other.settings = slices.Clone(b.settings)
	for _, setting := range settings {
		other.settings = append(other.settings, config.Prefix+setting)
	}
	return &other
}

// asFile returns the benchmark on a container file, or on messages that follow their lengths.
func (b *bench) asFile(e format.Encoder) (*bench, error) {
	path := filepath.Join(filepath.Dir(b.file), "events."+string(e.Format()))
	other := b.with("FORMAT="+string(e.Format()), "SCHEMA_FILE="+path+".schema")
	other.file = path
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	out := bufio.NewWriter(file) // a write error shows when it is flushed
	if e.Format() == format.Avro {
		container, err := ocf.NewWriter(out, library.MustParse(e.Schema()))
		if err != nil {
			return nil, err
		}
		for event := range b.encoded(e, nil) {
			_, _ = container.Write(event.Value)
		}
		_ = container.Close()
	} else {
		for event := range b.encoded(e, nil) {
			_, _ = out.Write(protowire.AppendBytes(out.AvailableBuffer(), event.Value))
		}
	}
	return other, errors.Join(out.Flush(), file.Sync(), file.Close(), os.WriteFile(path+".schema", []byte(e.Schema()), 0o600))
}

// runFormats measures the sessions on other formats, and with a function that gives the key, each against JSON.
func (b *bench) runFormats(ctx context.Context) error {
	module := filepath.Join(filepath.Dir(b.file), "guest.wasm")
	messages, err := protobuf.NewEncoder("Click", clickType())
	if err := errors.Join(err, udftest.Compile(ctx, udftest.Guest, module)); err != nil {
		return err
	}
	encoders := []format.Encoder{avro.Encoder{Name: "Click", Type: clickType()}, messages}
	withFunction := b.with("UDFS="+module, "QUERY="+strings.Replace(rig.SessionQuery, "user_id", "echo(user_id) AS user_id", 1))

	json := &workload{name: "replay, JSON", measure: b.replay}
	workloads := []*workload{json, {name: "replay, WASM", target: 0.5, base: json, measure: withFunction.replay}}
	for _, e := range encoders {
		other, err := b.asFile(e)
		if err != nil {
			return err
		}
		workloads = append(workloads, &workload{name: "replay, " + string(e.Format()), target: 1, base: json, measure: other.replay})
	}
	if b.kafka != "" && b.redis != "" {
		schemas := srfake.New()
		defer schemas.Close()
		topics, err := b.fillFormats(ctx, schemas.URL(), encoders)
		for _, k := range topics {
			defer k.close()
		}
		if err != nil {
			return err
		}
		calling := *topics[0]
		calling.bench = withFunction
		json = &workload{name: "Kafka, JSON", measure: topics[0].measure}
		workloads = append(workloads, json, &workload{name: "Kafka, WASM", target: 0.5, base: json, measure: calling.measure})
		for i, e := range encoders {
			workloads = append(workloads, &workload{name: "Kafka, " + string(e.Format()), target: 1, base: json, measure: topics[1+i].measure})
		}
	}
	if err := b.measure(ctx, workloads); err != nil {
		return err
	}
	b.printCosts(workloads)
	return nil
}

// fillFormats returns a topic of JSON, and then one for each Encoder.
func (b *bench) fillFormats(ctx context.Context, url string, encoders []format.Encoder) (topics []*kafkaBench, err error) {
	client, err := registry.New(registry.Options{URLs: []string{url}})
	if err != nil {
		return nil, err
	}
	fill := func(b *bench, all iter.Seq[clickstream.Event]) (err error) {
		k, err := b.fillKafka(ctx, all, false)
		if k != nil {
			topics = append(topics, k)
		}
		return err
	}
	err = fill(b, events(b.events))
	for _, e := range encoders {
		prefix, refusal := client.Register(ctx, string(e.Format()), e)
		err = errors.Join(err, refusal)
		if err != nil {
			return topics, fmt.Errorf("filling the topics: %w", err)
		}
		err = fill(b.with("FORMAT="+string(e.Format()), "SCHEMA_REGISTRY_URL="+url), b.encoded(e, prefix))
	}
	return topics, err
}
