package config

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
)

// tuningSettings say how the Kafka clients name themselves, compress and fetch.
type tuningSettings struct {
	ClientID       label        `envconfig:"SESSIONIZER_KAFKA_CLIENT_ID" default:"sessionizer" desc:"The name of the clients that read, write and administer, for quotas and the brokers' logs."`
	Rack           label        `envconfig:"SESSIONIZER_KAFKA_RACK" desc:"This replica's rack or zone. If the brokers have a 'replica.selector.class', the replica fetches the input and the shuffle from a broker in that rack."`
	Compression    compression  `envconfig:"SESSIONIZER_KAFKA_COMPRESSION" default:"snappy" desc:"The compression for every topic that is written: 'none', 'gzip', 'snappy', 'lz4' or 'zstd'. With 'snappy' or 'lz4', a batch of the journal or a shuffle stays uncompressed if it would hardly shrink. The input may have any compression."`
	MaxBytes       fetchLimit   `envconfig:"SESSIONIZER_KAFKA_FETCH_MAX_BYTES" unset:"1 MiB, or a 1,024th of 'MEMORY_LIMIT' if that is less" desc:"The most bytes in one fetch from a broker, such as '4MiB' or '4194304', up to 64 MiB. The default grows to twice 'KAFKA_FETCH_PARTITION_BYTES' or 'KAFKA_FETCH_MIN_BYTES'."`
	PartitionBytes fetchLimit   `envconfig:"SESSIONIZER_KAFKA_FETCH_PARTITION_BYTES" unset:"half of 'KAFKA_FETCH_MAX_BYTES'" desc:"The most bytes of one partition in a fetch. Partitions that are behind share a fetch evenly. A larger batch of records is still read whole."`
	MinBytes       fetchMinimum `envconfig:"SESSIONIZER_KAFKA_FETCH_MIN_BYTES" default:"1" desc:"The number of bytes that a broker waits for before it answers a fetch. A larger number saves requests, and adds latency."`
	MaxWait        fetchWait    `envconfig:"SESSIONIZER_KAFKA_FETCH_MAX_WAIT" default:"250ms" desc:"The longest time that a broker waits for 'KAFKA_FETCH_MIN_BYTES', from '10ms' to '10s'. A partition that was paused can wait as long to be fetched again. By default, a broker that has had no record for 2 s may wait for 2 s, which delays none."`
}

func (s *tuningSettings) apply(cfg *Config, report *Report) {
	fetch := broker.Fetch{
		Rack:           string(s.Rack),
		MaxBytes:       int32(s.MaxBytes),
		PartitionBytes: int32(s.PartitionBytes),
		MinBytes:       int32(s.MinBytes),
		MaxWait:        time.Duration(s.MaxWait),
	}
	cfg.Kafka.ClientID = string(s.ClientID)
	cfg.Kafka.Compression = broker.Compression(s.Compression)
	cfg.Kafka.Fetch = fetch

	if fetch.MaxBytes > 0 && fetch.MaxBytes < max(fetch.PartitionBytes, fetch.MinBytes) {
		report.Reject("KAFKA_FETCH_MAX_BYTES",
			"it must be at least SESSIONIZER_KAFKA_FETCH_PARTITION_BYTES and SESSIONIZER_KAFKA_FETCH_MIN_BYTES")
	}
}

// label is text that the brokers only compare and log.
type label string

func (l *label) Decode(text string) error {
	const maxBytes = 255
	if len(text) > maxBytes || strings.ContainsFunc(text, unicode.IsControl) {
		return invalid(text, "use one line of up to 255 bytes")
	}
	*l = label(text)
	return nil
}

// compression is the codec of the record batches that are written.
type compression broker.Compression

func (c *compression) Decode(text string) error {
	return choose((*broker.Compression)(c), text,
		broker.Uncompressed, broker.Gzip, broker.Snappy, broker.LZ4, broker.Zstd)
}

// fetchLimit is an upper bound on a fetch, of 1 KiB or more. It is 0 if unset.
type fetchLimit int32

func (l *fetchLimit) Decode(text string) error { return decodeFetchSize((*int32)(l), text, 1<<10) }

// fetchMinimum is a lower bound on a fetch, of one byte or more.
type fetchMinimum int32

func (m *fetchMinimum) Decode(text string) error { return decodeFetchSize((*int32)(m), text, 1) }

func decodeFetchSize(size *int32, text string, least uint64) error {
	bytes, ok := parseSize(text, least, broker.MaxFetchBytes)
	if !ok {
		return invalid(text, fmt.Sprintf("use a size from %s to %s, such as 4MiB or 4194304",
			humanize.IBytes(least), humanize.IBytes(broker.MaxFetchBytes)))
	}
	*size = int32(bytes)
	return nil
}

// fetchWait is the time for which a broker may hold a fetch.
type fetchWait time.Duration

func (w *fetchWait) Decode(text string) error {
	if err := (*duration)(w).Decode(text); err != nil {
		return err
	}
	if wait := time.Duration(*w); wait < 10*time.Millisecond || wait > 10*time.Second {
		return invalid(text, "use a duration from 10ms to 10s")
	}
	return nil
}
