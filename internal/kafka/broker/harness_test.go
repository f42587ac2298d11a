package broker_test

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/sessionizer/sessionizer/internal/base/retry"
	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// dialer returns the Dialer that the settings describe.
func dialer(t *testing.T, settings ...string) broker.Dialer {
	t.Helper()
	d, _, err := config.LoadKafka(testbed.Environ(settings...))
	testbed.Must(t, err)
	return d
}

// startBroker returns a fake broker inside the process, and the setting that names it.
func startBroker(t *testing.T, options ...kfake.Opt) (*kfake.Cluster, string) {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	testbed.Must(t, err)
	t.Cleanup(cluster.Close)
	return cluster, "BROKERS=" + cluster.ListenAddrs()[0]
}

// What a caller does about an error.
const (
	fatal   = true
	retried = false
)

// fails checks what an error says and whether it is fatal, and that it holds none of the tests' secrets.
func fails(t *testing.T, err error, isFatal bool, says ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("there was no error that says %q", says)
	}
	if retry.IsFatal(err) != isFatal || strings.Contains(err.Error(), "hunter") {
		t.Errorf("it shows a secret, or is fatal = %v: %v", !isFatal, err)
	}
	testbed.Mentions(t, err.Error(), says...)
}
