package emit

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/base/logging"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/engine/exchange"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/statestore"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// halfRandom returns bytes that every codec shrinks to somewhat more than half.
func halfRandom(size int) []byte {
	data := make([]byte, size)
	random := rand.NewChaCha8([32]byte{})
	for i := 0; i < size; i += 256 {
		_, _ = random.Read(data[i : i+128])
	}
	return data
}

// sendEverywhere commits the same value to the output, the journal and a shuffle, and returns each topic's codec.
func sendEverywhere(
	t *testing.T, options broker.Options, throttled broker.Traffic, data []byte,
) (got [3]kgo.CompressionCodecType) {
	t.Helper()
	bed := testbed.Embedded(t)
	topics := [...]string{"results", "journal", "shuffle"}
	for _, topic := range topics {
		bed.CreateTopic(topic, 1, nil)
	}
	throttles := broker.NewThrottles(logging.NewThrottle(slog.New(slog.DiscardHandler)))
	throttles.Note(throttled, time.Second, time.Now())
	p := NewProducer(Options{
		Dialer:          broker.Dialer{Seeds: []string{bed.Kafka}, Options: options}.WithThrottles(throttles),
		TransactionalID: "writer",
		OutputTopic:     topics[0],
		JournalTopic:    topics[1],
		ShuffleTopics:   topics[2:],
	})
	defer p.Close()

	output := TaskOutput{Outbox: &Outbox{}, Journal: []statestore.Chunk{{Key: "chunk", Value: data}}}
	output.Outbox.AddResult(nil, data)
	_, err := p.Begin(t.Context(), TransactionTimeout)
	testbed.Must(t, err)
	_, err = p.Send(t.Context(), []TaskOutput{output}, [][]exchange.Record{{{Value: data}}})
	testbed.Must(t, err)
	testbed.Must(t, p.Commit(t.Context()))

	for i, topic := range topics {
		records := bed.Read(topic)
		if len(records) != 1 || !bytes.Equal(records[0].Value, data) {
			t.Fatalf("topic %s does not have the one record that was sent", topic)
		}
		got[i] = kgo.CompressionCodecType(records[0].Attrs.CompressionType())
	}
	return got
}

func TestOnlyInternalTopicsGoWithoutCompressionThatDoesNotPay(t *testing.T) {
	const size = minSelectiveBytes / 2
	const other = broker.OtherTraffic
	dense := halfRandom(size)
	for name, c := range map[string]struct {
		compression       broker.Compression
		throttled         broker.Traffic
		data              []byte
		results, internal kgo.CompressionCodecType
	}{
		"dense":       {"", other, dense, kgo.CodecSnappy, kgo.CodecNone},
		"repetitive":  {"", other, make([]byte, size), kgo.CodecSnappy, kgo.CodecSnappy},
		"small":       {"", other, dense[:size/2], kgo.CodecSnappy, kgo.CodecSnappy},
		"write quota": {"", broker.Writes, dense, kgo.CodecSnappy, kgo.CodecSnappy},
		"fetch quota": {"", broker.Fetches, dense, kgo.CodecSnappy, kgo.CodecSnappy},
		"zstd":        {broker.Zstd, other, dense, kgo.CodecZstd, kgo.CodecZstd},
		"none":        {broker.Uncompressed, other, make([]byte, size), kgo.CodecNone, kgo.CodecNone},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := sendEverywhere(t, broker.Options{Compression: c.compression}, c.throttled, c.data)
			if want := [...]kgo.CompressionCodecType{c.results, c.internal, c.internal}; got != want {
				t.Errorf("the results, the journal and the shuffle have the codecs %v, want %v", got, want)
			}
		})
	}
}

func TestAJournalThatTakesOneChunkNeedNotShowItsLimit(t *testing.T) {
	t.Parallel()
	bed := testbed.Embedded(t)
	limit := strconv.Itoa(JournalBatchBytes)
	bed.CreateTopic("journal", 1, map[string]*string{broker.MessageBytesConfig: &limit})
	p := NewProducer(Options{
		Dialer:          broker.Dialer{Seeds: []string{bed.Kafka}},
		TransactionalID: "writer",
		JournalTopic:    "journal",
	})
	defer p.Close()

	data := halfRandom(statestore.MaxChunkBytes)
	chunks := []statestore.Chunk{{Key: "first", Value: data}, {Key: "last", Value: data[:len(data)/2]}}
	_, err := p.Begin(t.Context(), TransactionTimeout)
	testbed.Must(t, err)
	_, err = p.Send(t.Context(), []TaskOutput{{Outbox: &Outbox{}, Journal: chunks}}, nil)
	testbed.Must(t, err)
}

func TestALargeDeadLetterArrivesWholeAmongSmallOnes(t *testing.T) {
	t.Parallel()
	const limit = 8 << 20
	bed := testbed.Embedded(t)
	limitText := strconv.Itoa(limit)
	bed.CreateTopic("letters", 1, map[string]*string{broker.MessageBytesConfig: &limitText})
	bed.CreateTopic("journal", 1, nil)
	p := NewProducer(Options{
		Dialer:          broker.Dialer{Seeds: []string{bed.Kafka}},
		TransactionalID: "writer",
		JournalTopic:    "journal",
		DeadLetterTopic: "letters",
		BatchBytes:      map[string]int32{"letters": limit},
	})
	defer p.Close()

	sizes := []int{10, internalRecordBytes - 1<<10, 2 * usualRequestBytes, 10}
	for _, size := range sizes {
		output := TaskOutput{Outbox: &Outbox{}, Journal: []statestore.Chunk{{Key: "chunk"}}}
		output.Outbox.AddDeadLetter(record.Partition{}, &record.Record{Value: make([]byte, size)}, record.Rejection{})
		_, err := p.Begin(t.Context(), TransactionTimeout)
		testbed.Must(t, err)
		_, err = p.Send(t.Context(), []TaskOutput{output}, nil)
		testbed.Must(t, err)
		testbed.Must(t, p.Commit(t.Context()))
	}

	var got []int
	for _, letter := range bed.Read("letters") {
		got = append(got, len(letter.Value))
	}
	if !slices.Equal(got, sizes) {
		t.Errorf("the dead letters have %v bytes, want %v", got, sizes)
	}
}
