package config_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/kafka/login"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

var (
	password = []string{"KAFKA_USER=ada", "KAFKA_PASSWORD=hunter2"}
	oauth    = []string{
		"KAFKA_SASL_MECHANISM=oauthbearer",
		"KAFKA_OAUTH_TOKEN_URL=https://localhost/token",
		"KAFKA_OAUTH_CLIENT_ID=ada",
		"KAFKA_OAUTH_CLIENT_SECRET=hunter2",
	}
)

func with(settings []string, more ...string) []string { return slices.Concat(settings, more) }

func TestWhenKafkaIsReachedByTLSAndHowItLogsIn(t *testing.T) {
	c := testbed.NewCertificate(t)
	for _, want := range []struct {
		tls      bool
		kind     login.Kind
		settings []string
	}{
		{false, "", []string{"BROKERS=a"}},
		{true, "", []string{"BROKERS=a", "KAFKA_TLS=True"}},
		{true, "", []string{"BROKERS=ssl://a"}},
		{true, "", []string{"BROKERS=a", "KAFKA_CA_FILE=" + c.CAFile}},
		{true, "", []string{"BROKERS=a", "KAFKA_CERT_FILE=" + c.CertFile, "KAFKA_KEY_FILE=" + c.KeyFile}},
		{true, login.Plain, with(password, "BROKERS=SASL_SSL://a", "KAFKA_SASL_MECHANISM=PLAIN")},
		{false, login.Scram256, with(password, "BROKERS=SASL_PLAINTEXT://a", "KAFKA_SASL_MECHANISM=SCRAM-SHA-256")},
		{false, login.Scram512, with(password, "BROKERS=a", "KAFKA_SASL_MECHANISM=scram_sha_512")},
		{true, login.OAuthBearer, with(oauth, "BROKERS=a", "KAFKA_TLS=on")},
		{true, login.MSKIAM, []string{"BROKERS=a", "KAFKA_SASL_MECHANISM=AWS_MSK_IAM"}},
	} {
		cfg := mustLoad(t, want.settings...)
		equal(t, fmt.Sprint("TLS with ", want.settings), cfg.Kafka.TLS, want.tls)
		equal(t, fmt.Sprint("the login with ", want.settings), cfg.Kafka.Login.Kind, want.kind)
		equal(t, fmt.Sprint("the brokers with ", want.settings), cfg.Brokers, []string{"a:9092"})
	}
}

func TestMistakesInTheSettingsForKafkaAreNamed(t *testing.T) {
	for _, c := range []struct {
		says     string
		settings []string
	}{
		{`KAFKA_TLS="maybe"`, []string{"KAFKA_TLS=maybe"}},
		{"written SSL://", []string{"BROKERS=SSL://a", "KAFKA_TLS=false"}},
		{"written PLAINTEXT://", []string{"BROKERS=PLAINTEXT://a", "KAFKA_TLS=true"}},
		{"all are reached in one way", []string{"BROKERS=SSL://a,PLAINTEXT://b"}},
		{"so they need SESSIONIZER_KAFKA_SASL_MECHANISM", []string{"BROKERS=SASL_SSL://a"}},
		{"USER needs SESSIONIZER_KAFKA_SASL_MECHANISM", password},
		{"use one of plain, scram-sha-256", []string{"KAFKA_SASL_MECHANISM=GSSAPI"}},
		{"plain needs SESSIONIZER_KAFKA_PASSWORD", []string{"KAFKA_SASL_MECHANISM=plain", "KAFKA_USER=ada"}},
		{"needs SESSIONIZER_KAFKA_OAUTH_TOKEN_URL", with(oauth, "KAFKA_OAUTH_TOKEN_URL=")},
		{"with no login in it", with(oauth, "KAFKA_OAUTH_TOKEN_URL=https://ada:hunter2@localhost/token")},
		{"name=value pairs", with(oauth, "KAFKA_OAUTH_EXTENSIONS=a=1,hunter2")},
		{"is not auth", with(oauth, "KAFKA_OAUTH_EXTENSIONS=auth=hunter2")},
		{"aws-msk-iam needs TLS", []string{"KAFKA_SASL_MECHANISM=aws-msk-iam", "KAFKA_TLS=false"}},
		{"with no port", []string{"KAFKA_TLS=true", "KAFKA_SERVER_NAME=a:9093"}},
		{"none, gzip, snappy, lz4, zstd", []string{"KAFKA_COMPRESSION=brotli"}},
		{"KAFKA_CLIENT_ID=", []string{"KAFKA_CLIENT_ID=" + strings.Repeat("x", 300)}},
		{`KAFKA_FETCH_MAX_BYTES="50": use a size from`, []string{"KAFKA_FETCH_MAX_BYTES=50"}},
		{`KAFKA_FETCH_PARTITION_BYTES="4GiB"`, []string{"KAFKA_FETCH_PARTITION_BYTES=4GiB"}},
		{`KAFKA_FETCH_MIN_BYTES="-1"`, []string{"KAFKA_FETCH_MIN_BYTES=-1"}},
		{`KAFKA_FETCH_MAX_WAIT="500"`, []string{"KAFKA_FETCH_MAX_WAIT=500"}},
		{"from 10ms to 10s", []string{"KAFKA_FETCH_MAX_WAIT=0"}},
		{
			"at least SESSIONIZER_KAFKA_FETCH_PARTITION_BYTES",
			[]string{"KAFKA_FETCH_MAX_BYTES=1MiB", "KAFKA_FETCH_PARTITION_BYTES=2MiB"},
		},
	} {
		testbed.Mentions(t, mistakes(t, c.settings...), c.says)
	}
}

func TestAWrongMechanismIsNotAlsoReportedAsMissing(t *testing.T) {
	got := mistakes(t, with(password, "BROKERS=SASL_SSL://a", "KAFKA_SASL_MECHANISM=scram")...)
	if strings.Contains(got, "\n") {
		t.Errorf("there are several mistakes: %s", got)
	}
}

func TestSettingsForKafkaThatMayNotDoWhatIsMeantGetAWarning(t *testing.T) {
	for says, settings := range map[string][]string{
		"travels in the clear":    with(password, "KAFKA_SASL_MECHANISM=plain"),
		"do nothing":              {"KAFKA_TLS=false", "KAFKA_CA_FILE=" + testbed.NewCertificate(t).CAFile},
		"KAFKA_USER does nothing": with(oauth, "KAFKA_TLS=true", "KAFKA_USER=ada"),
	} {
		_, warnings, err := load(settings...)
		testbed.Must(t, err)
		testbed.Mentions(t, fmt.Sprint(warnings), says)
	}
}
