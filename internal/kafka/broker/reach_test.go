package broker_test

import (
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestEachMistakeInReachingARealBrokerIsNamedAtOnce(t *testing.T) {
	t.Parallel()
	b := testbed.Secured(t)
	untrusted := testbed.NewCertificate(t)
	ca := "KAFKA_CA_FILE=" + b.CAFile
	untrustedClient := []string{ca, "KAFKA_CERT_FILE=" + untrusted.CertFile, "KAFKA_KEY_FILE=" + untrusted.KeyFile}
	as := func(mechanism string, others ...string) []string {
		return append(others,
			"KAFKA_SASL_MECHANISM="+mechanism, "KAFKA_USER="+testbed.PlainUser, "KAFKA_PASSWORD=hunter2")
	}
	const useOffered = "set SESSIONIZER_KAFKA_SASL_MECHANISM to one that it offers: "

	for _, c := range []struct {
		broker   string
		settings []string
		says     string
	}{
		{b.Kafka, []string{ca}, "has no TLS; use the brokers' TLS port, or set SESSIONIZER_KAFKA_TLS=false"},
		{b.SASLWithoutTLS, as("scram-sha-512", ca), "has no TLS"},
		{b.TLS, nil, "wants TLS; set SESSIONIZER_KAFKA_TLS=true"},
		{b.SASL, as("plain"), "wants TLS"},
		{b.TLS, []string{"KAFKA_CA_FILE=" + untrusted.CAFile}, "SESSIONIZER_KAFKA_CA_FILE must hold the authority"},
		{strings.Replace(b.TLS, "localhost", "127.0.0.1", 1), []string{ca}, "SESSIONIZER_KAFKA_SERVER_NAME"},
		{b.TLS, []string{ca, "KAFKA_SERVER_NAME=other"}, "valid for localhost, not other"},
		{b.MutualTLS, []string{ca}, "wants a client certificate; set SESSIONIZER_KAFKA_CERT_FILE"},
		{b.MutualTLS, untrustedClient, "does not take the client certificate"},
		{b.SASL, []string{ca}, useOffered + "oauthbearer, plain, scram-sha-256, scram-sha-512"},
		{b.SASLWithoutTLS, as("scram-sha-256"), "has not enabled scram-sha-256; " + useOffered + "scram-sha-512"},
		{b.TLS, as("plain", ca), "has no SASL"},
		{b.SASL, as("plain", ca), "check SESSIONIZER_KAFKA_USER and SESSIONIZER_KAFKA_PASSWORD"},
		{b.SASL, as("scram-sha-512", ca), "that the user has a password for scram-sha-512"},
	} {
		fails(t, dialer(t, append(c.settings, "BROKERS="+c.broker)...).Reach(t.Context()), fatal, c.says)
	}
}

// A proxy or a container's port hangs up while the broker behind it starts.
func TestAPortThatOnlyHangsUpIsWaitedFor(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	testbed.Must(t, err)
	defer listener.Close()
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			_ = conn.Close()
		}
	}()

	for _, tls := range []string{"false", "true"} {
		fails(t, dialer(t, "BROKERS="+listener.Addr().String(), "KAFKA_TLS="+tls).Reach(t.Context()), retried)
	}
}

func TestRotatedCertificatesCountFromTheNextConnection(t *testing.T) {
	t.Parallel()
	old := testbed.NewCertificate(t)
	next := testbed.NewCertificate(t)
	_, seed := startBroker(t, kfake.TLS(next.Server()))
	mount := testbed.NewMount(t, old)
	d := dialer(t, append(mount.Settings("KAFKA"), seed, "KAFKA_SERVER_NAME=localhost")...)
	client, err := d.Client(kgo.RequestRetries(0))
	testbed.Must(t, err)
	defer client.Close()
	fails(t, client.Ping(t.Context()), retried, "unknown authority")
	mount.Swap(next)
	testbed.Must(t, client.Ping(t.Context()))

	// Until the certificate's key is written too, the earlier pair stays in use.
	testbed.Rewrite(t, mount.CertFile, testbed.Content(t, old.CertFile))
	testbed.Must(t, d.Reach(t.Context()))
	testbed.Rewrite(t, mount.KeyFile, testbed.Content(t, old.KeyFile))
	fails(t, d.Reach(t.Context()), fatal, "does not take the client certificate")
}

// The seed's name is in the certificate, and the address that the broker gives for itself is not.
func TestABrokerThatItsSeedNamesMustHaveItsOwnName(t *testing.T) {
	t.Parallel()
	c := testbed.NewCertificate(t)
	_, seed := startBroker(t, kfake.TLS(c.Server()), kfake.SeedTopics(1, "in"))
	seed = strings.Replace(seed, "127.0.0.1", "localhost", 1)
	d := dialer(t, append(testbed.NewMount(t, c).Settings("KAFKA"), seed)...)
	testbed.Must(t, d.Reach(t.Context()))

	admin, err := broker.NewAdmin(d)
	testbed.Must(t, err)
	defer admin.Close()
	_, err = admin.EndOffsets(t.Context(), "in")
	fails(t, err, retried, "SESSIONIZER_KAFKA_SERVER_NAME")
}

func TestTheClientIDReachesTheBroker(t *testing.T) {
	t.Parallel()
	b := testbed.Embedded(t)
	b.CreateTopic(b.Input, 1, nil)
	d := dialer(t, "BROKERS="+b.Kafka, "KAFKA_CLIENT_ID=shop")
	client, err := d.Client(kgo.ConsumerGroup(b.Group), kgo.ConsumeTopics(b.Input))
	testbed.Must(t, err)
	defer client.Close()

	testbed.Eventually(t, "the broker lists a member with that id", func() bool {
		groups, _ := b.Admin.DescribeGroups(t.Context(), b.Group)
		return len(groups[b.Group].Members) == 1 && groups[b.Group].Members[0].ClientID == "shop"
	})
}

func TestTheCommandsSurviveAShell(t *testing.T) {
	t.Parallel()
	const user = `o'brien $(exit 1) "*"`
	read := []broker.Permission{broker.OnTopic(broker.Read, "in")}
	login := []string{"BROKERS=[::1]:9092", "KAFKA_SASL_MECHANISM=scram-sha-512", "KAFKA_PASSWORD=hunter2"}
	c := testbed.NewCertificate(t)
	for principal, settings := range map[string][]string{
		user:           append(slices.Clip(login), "KAFKA_USER="+user),
		"NAME":         append(slices.Clip(login), "KAFKA_USER_FILE="+testbed.File(t, "user", "hunter2")),
		"CN=localhost": {"BROKERS=a", "KAFKA_CERT_FILE=" + c.CertFile, "KAFKA_KEY_FILE=" + c.KeyFile},
		"ANONYMOUS":    {"BROKERS=a"},
	} {
		got := testbed.ACLsOf(t, testbed.Commands(dialer(t, settings...).HowToGrant(read), "kafka-acls.sh"))
		want := testbed.ACL{
			Principal: "User:" + principal,
			Operation: "Read",
			Kind:      "topic",
			Name:      "in",
			Pattern:   "literal",
		}
		if len(got) != 1 || got[0] != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
