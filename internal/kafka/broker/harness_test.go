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

func dialer(t *testing.T, settings ...string) broker.Dialer {
	t.Helper()
	d, _, err := config.LoadKafka(testbed.Environ(settings...))
	testbed.Must(t, err)
	return d
}

// fake returns a broker inside the process, and the setting that names it.
func fake(t *testing.T, options ...kfake.Opt) (*kfake.Cluster, string) {
	t.Helper()
	cluster, err := kfake.NewCluster(append(options, kfake.NumBrokers(1))...)
	testbed.Must(t, err)
	t.Cleanup(cluster.Close)
	return cluster, "BROKERS=" + cluster.ListenAddrs()[0]
}

const fatal, retried = true, false

// fails checks an error, and that it has none of the tests' secrets.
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
