package service_test

import (
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTheServiceRunsByEachWayOfLoggingIn(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(*testbed.SecuredBed) []string{
		"TLS": func(b *testbed.SecuredBed) []string {
			return []string{
				"BROKERS=SSL://" + strings.Replace(b.TLS, "localhost", "127.0.0.1", 1),
				"KAFKA_CA_FILE=" + b.CAFile,
				"KAFKA_SERVER_NAME=localhost",
				"KAFKA_COMPRESSION=none",
			}
		},
		"mutual TLS": func(b *testbed.SecuredBed) []string {
			b.GrantAll(testbed.CertificateUser)
			return []string{
				"BROKERS=" + b.MutualTLS,
				"KAFKA_CA_FILE=" + b.CAFile,
				"KAFKA_CERT_FILE=" + b.CertFile,
				"KAFKA_KEY_FILE=" + b.KeyFile,
				"KAFKA_COMPRESSION=gzip",
			}
		},
		"PLAIN": func(b *testbed.SecuredBed) []string {
			b.GrantAll(testbed.PlainUser)
			return []string{
				"BROKERS=SASL_SSL://" + b.SASL, "KAFKA_CA_FILE=" + b.CAFile, "KAFKA_SASL_MECHANISM=PLAIN", "KAFKA_COMPRESSION=lz4",
				"KAFKA_USER_FILE=" + testbed.File(b.T, "user", testbed.PlainUser+"\n"),
				"KAFKA_PASSWORD_FILE=" + testbed.File(b.T, "password", testbed.PlainPassword+"\r\n"),
			}
		},
		"SCRAM without TLS": func(b *testbed.SecuredBed) []string {
			b.GrantAll(b.Group)
			return append(b.NewUser(), "BROKERS="+b.SASLWithoutTLS, "KAFKA_CA_FILE=", "KAFKA_COMPRESSION=zstd")
		},
		"SCRAM": func(b *testbed.SecuredBed) []string {
			b.GrantAll(b.Group)
			return b.NewUser()
		},
		"OAUTHBEARER": func(b *testbed.SecuredBed) []string {
			b.GrantAll(b.Group)
			return append(testbed.NewTokens(b.T, "hunter2").Settings(b.Group),
				"KAFKA_OAUTH_CLIENT_SECRET=hunter2", "BROKERS="+b.SASL, "KAFKA_CA_FILE="+b.CAFile, "KAFKA_RACK=a")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := testbed.Secured(t)
			records := clicks(300)
			b.CreateTopic(b.Input, 1, nil)
			b.Produce(records...)
			start(b.Bed, flush, with(clickJob, prepare(b)...)...).finish()
			testbed.SameLines(t, b.Values(b.Output), replayed(t, records))
		})
	}
}

// The broker makes this mechanism log in again every two seconds.
func TestAPasswordThatIsWrongForAWhileLosesNothing(t *testing.T) {
	t.Parallel()
	b := testbed.Secured(t)
	records := clicks(900)
	b.CreateTopic(b.Input, 2, nil)
	b.GrantAll(b.Group)
	b.SetPassword(kadm.ScramSha256, "hunter2")
	file := testbed.File(t, "password", "hunter2")
	job := with(
		clickJob,
		"BROKERS="+b.SASL,
		"KAFKA_CA_FILE="+b.CAFile,
		"KAFKA_SASL_MECHANISM=scram-sha-256",
		"KAFKA_USER="+b.Group,
		"KAFKA_PASSWORD_FILE="+file,
	)
	b.Produce(records[:300]...)
	r := start(b.Bed, forever, job...)
	r.awaitMetric(applied, 300)

	b.SetPassword(kadm.ScramSha256, "hunter3")
	r.awaitLog("SESSIONIZER_KAFKA_PASSWORD, and that the user has a password for scram-sha-256")
	b.Produce(records[300:600]...)
	testbed.Rewrite(t, file, "")
	r.awaitLog("SESSIONIZER_KAFKA_PASSWORD_FILE names an empty file")
	testbed.Rewrite(t, file, "hunter3\n")
	b.Produce(records[600:]...)
	testbed.Eventually(t, "all is committed", func() bool { return b.CommittedRecords() == 900 })
	r.stop()
	if strings.Contains(r.log.String(), "hunter") {
		t.Errorf("a password is in the log:\n%s", &r.log)
	}
	start(b.Bed, flush, clickJob...).finish()
	testbed.SameLines(t, b.Values(b.Output), replayed(t, records))
}

func TestReplicasShareAGroupWhateverTheirClientIDs(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 2, nil)
	start(b, forever).awaitMetric("tasks", 4)
	start(b, forever, "KAFKA_CLIENT_ID=shop").awaitMetric("tasks", 2)
	groups, err := b.Admin.DescribeGroups(t.Context(), b.Group)
	testbed.Must(t, err)
	if m := groups[b.Group].Members; len(m) != 2 || m[0].ClientID != m[1].ClientID ||
		!strings.HasPrefix(m[0].ClientID, "sessionizer-") {
		t.Errorf("the members are %+v", m)
	}
}

func TestTheTuningReachesTheBrokers(t *testing.T) {
	t.Parallel()
	type sent struct {
		rack                          string
		most, partition, least, waits int32
		codec                         kgo.CompressionCodecType
	}
	for want, settings := range map[sent][]string{
		{"", 1 << 20, 1 << 19, 1, 250, kgo.CodecSnappy}: nil,
		{"", 8 << 20, 4 << 20, 1, 250, kgo.CodecNone}:   {"KAFKA_FETCH_PARTITION_BYTES=4Mi", "KAFKA_COMPRESSION=none"},
		{"eu-1a", 5_000_000, 1 << 16, 1024, 40, kgo.CodecZstd}: {
			"KAFKA_RACK=eu-1a", "KAFKA_FETCH_MAX_BYTES=5MB", "KAFKA_FETCH_PARTITION_BYTES=65536",
			"KAFKA_FETCH_MIN_BYTES=1KiB", "KAFKA_FETCH_MAX_WAIT=40ms", "KAFKA_COMPRESSION=ZSTD",
		},
	} {
		b := testbed.Embedded(t)
		b.CreateTopic(b.Input, 1, nil)
		b.Produce(clicks(300)...)
		fetches := make(chan *kmsg.FetchRequest, 1)
		keepFirst := new(sync.Once)
		b.FakeKafka.ControlKey(kmsg.Fetch.Int16(), func(r kmsg.Request) (kmsg.Response, error, bool) {
			keepFirst.Do(func() { fetches <- r.(*kmsg.FetchRequest) })
			return nil, nil, false
		})
		start(b, flush, with(clickJob, settings...)...).finish()
		f := <-fetches
		got := sent{
			rack:      f.Rack,
			most:      f.MaxBytes,
			partition: f.Topics[0].Partitions[0].PartitionMaxBytes,
			least:     f.MinBytes,
			waits:     f.MaxWaitMillis,
			codec:     kgo.CodecNone,
		}
		if got.waits > 0 && got.waits < want.waits { // the first fetches wait less, since more partitions may follow
			got.waits = want.waits
		}
		// A batch that would not shrink is sent as it is.
		got.codec = kgo.CompressionCodecType(slices.MaxFunc(b.Read(b.Output), func(x, y *kgo.Record) int {
			return int(x.Attrs.CompressionType()) - int(y.Attrs.CompressionType())
		}).Attrs.CompressionType())
		if got != want {
			t.Errorf("%v gave %+v, want %+v", settings, got, want)
		}
	}
}
