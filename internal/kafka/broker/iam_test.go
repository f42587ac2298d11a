package broker_test

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	signer "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/sessionizer/sessionizer/internal/kafka/broker"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

const (
	region    = "eu-west-1"
	secretKey = "hunter2"
)

// isolateFromAWS leaves the SDK no source of credentials but those that the test then sets.
func isolateFromAWS(t *testing.T) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("AWS_REGION", region)
}

// verifySignature returns the access key and the session token of a login, and reports whether the SDK's signer
// gives the login the same signature.
func verifySignature(t *testing.T, message []byte) (who string, ok bool) {
	var login map[string]string
	if json.Unmarshal(message, &login) != nil {
		return "", false
	}

	accessKey, _, _ := strings.Cut(login["x-amz-credential"], "/")
	credentials := aws.Credentials{
		AccessKeyID:     accessKey,
		SecretAccessKey: secretKey,
		SessionToken:    login["x-amz-security-token"],
	}
	signedAt, _ := time.Parse("20060102T150405Z", login["x-amz-date"])
	url := "https://" + login["host"] + "/?Action=kafka-cluster%3AConnect&X-Amz-Expires=" + login["x-amz-expires"]
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	emptyBody := sha256.Sum256(nil)

	signed, _, err := signer.NewSigner().PresignHTTP(
		t.Context(), credentials, request, hex.EncodeToString(emptyBody[:]), "kafka-cluster", region, signedAt)
	matches := err == nil && strings.HasSuffix(signed, "X-Amz-Signature="+login["x-amz-signature"])
	return accessKey + " " + credentials.SessionToken, matches
}

// mockMSK returns a Dialer for a broker that checks signatures, and who last logged in to it.
func mockMSK(t *testing.T) (broker.Dialer, *atomic.Value) {
	c := testbed.NewCertificate(t)
	last := new(atomic.Value)
	cluster, seed := startBroker(t, kfake.TLS(c.Server()))
	cluster.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		cluster.KeepControl()
		switch response := request.ResponseKind().(type) {
		case *kmsg.SASLHandshakeResponse:
			response.SupportedMechanisms = []string{"AWS_MSK_IAM"}
			if request.(*kmsg.SASLHandshakeRequest).Mechanism != "AWS_MSK_IAM" {
				response.ErrorCode = kerr.UnsupportedSaslMechanism.Code
			}
			return response, nil, true
		case *kmsg.SASLAuthenticateResponse:
			who, ok := verifySignature(t, request.(*kmsg.SASLAuthenticateRequest).SASLAuthBytes)
			last.Store(who)
			if !ok {
				response.ErrorCode = kerr.SaslAuthenticationFailed.Code
			}
			response.SASLAuthBytes = []byte(`{"version":"2020_10_22"}`)
			return response, nil, true
		}
		return nil, nil, false
	})

	settings := append(testbed.NewMount(t, c).Settings("KAFKA"),
		seed, "KAFKA_SERVER_NAME=localhost", "KAFKA_SASL_MECHANISM=AWS_MSK_IAM")
	return dialer(t, settings...), last
}

func loggedInAs(t *testing.T, d broker.Dialer, last *atomic.Value, want string) {
	t.Helper()
	testbed.Must(t, d.Reach(t.Context()))
	if got := last.Load(); got != want {
		t.Errorf("logged in as %q, want %q", got, want)
	}
}

func TestIAMWithKeysInTheEnvironment(t *testing.T) {
	isolateFromAWS(t)
	d, _ := mockMSK(t)
	fails(t, d.Reach(t.Context()), retried, "there are no AWS credentials")

	t.Setenv("AWS_ACCESS_KEY_ID", "KEY")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter3")
	d, _ = mockMSK(t)
	fails(t, d.Reach(t.Context()), fatal, "kafka-cluster:Connect")

	t.Setenv("AWS_SECRET_ACCESS_KEY", secretKey)
	d, last := mockMSK(t)
	loggedInAs(t, d, last, "KEY ")
}

func TestAFailedCredentialProcessIsWaitedFor(t *testing.T) {
	isolateFromAWS(t)
	t.Setenv("AWS_CONFIG_FILE", testbed.File(t, "config", "[default]\ncredential_process = echo hunter2\n"))
	d, _ := mockMSK(t)
	fails(t, d.Reach(t.Context()), retried, "credential_process failed")
}

func TestIAMWithAPodsIdentityIsRenewed(t *testing.T) {
	isolateFromAWS(t)
	var issued atomic.Int32
	agent := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		number := issued.Add(1)
		life := time.Hour
		if number == 1 {
			life = time.Minute // the first credentials are due for renewal at once
		}
		fmt.Fprintf(w, `{"AccessKeyId":"KEY%d","SecretAccessKey":%q,"Token":%q,"Expiration":%q}`,
			number, secretKey, "for-"+r.Header.Get("Authorization"), time.Now().Add(life).UTC().Format(time.RFC3339))
	}))
	defer agent.Close()

	t.Setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", agent.URL)
	t.Setenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", testbed.File(t, "token", "pod"))
	d, last := mockMSK(t)
	for _, want := range []string{"KEY1 for-pod", "KEY2 for-pod", "KEY2 for-pod"} {
		loggedInAs(t, d, last, want)
	}
}

func TestIAMWithAWebIdentity(t *testing.T) {
	isolateFromAWS(t)
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		const response = `<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>
			<AccessKeyId>ROLE</AccessKeyId><SecretAccessKey>%s</SecretAccessKey>
			<SessionToken>for-%s</SessionToken><Expiration>%s</Expiration>
			</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>`
		expiration := time.Now().Add(time.Hour).UTC().Format(time.RFC3339)
		fmt.Fprintf(w, response, secretKey, r.FormValue("WebIdentityToken"), expiration)
	}))
	defer sts.Close()

	t.Setenv("AWS_ENDPOINT_URL", sts.URL)
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	t.Setenv("AWS_ROLE_ARN", "arn:aws:iam::000000000000:role/sessionizer")
	t.Setenv("AWS_WEB_IDENTITY_TOKEN_FILE", testbed.File(t, "token", "account"))
	d, last := mockMSK(t)
	loggedInAs(t, d, last, "ROLE for-account")
}

func TestWithIAMPermissionsAreNamedAsInTheDocumentedPolicy(t *testing.T) {
	isolateFromAWS(t)
	transactions := broker.Resource{
		Kind:     broker.TransactionKind,
		Name:     "g-",
		Prefixed: true,
	}
	text := dialer(t, "BROKERS=localhost", "KAFKA_SASL_MECHANISM=aws-msk-iam").HowToGrant([]broker.Permission{
		broker.OnTopic(broker.Read, "t"),
		broker.OnTopic(broker.Write, "t"),
		broker.OnTopic(broker.Delete, "t"),
		broker.OnTopic(broker.DescribeConfigs, "t"),
		broker.OnTopic(broker.Create, "t"),
		broker.OnGroup(broker.Read, "g"),
		{Operation: broker.Write, Resource: transactions},
	})
	testbed.Mentions(t, text, "kafka-cluster:ReadData, kafka-cluster:WriteData", "AlterGroup on group g",
		"AlterTransactionalId on each transactional-id that starts with g-")

	page := testbed.Content(t, "../../../docs/deploying.md")
	for word := range strings.FieldsSeq(text) {
		if strings.HasPrefix(word, "kafka-cluster:") {
			testbed.Mentions(t, page, `"`+strings.TrimSuffix(word, ",")+`"`)
		}
	}
}
