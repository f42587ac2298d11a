package testbed

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// SecuredBed is a real Bed, with the secured listeners that scripts/servers gives its broker.
// The Bed's own clients may do anything.
type SecuredBed struct {
	*Bed

	// The addresses of the listeners.
	TLS, MutualTLS, SASL, SASLWithoutTLS string
	// The authority that signed the broker's certificate, and the certificate and key of CertificateUser.
	CAFile, CertFile, KeyFile string
}

// The users that the broker knows from the start.
const (
	CertificateUser = "CN=client,O=Test Bed"
	PlainUser       = "plain"
	PlainPassword   = "plain-secret"
)

// Secured returns a SecuredBed, or skips.
func Secured(t *testing.T) *SecuredBed {
	t.Helper()
	folder := os.Getenv("TEST_KAFKA_CERTIFICATES")
	if folder == "" {
		t.Skip("needs real servers")
	}
	return &SecuredBed{
		Bed:            Real(t),
		TLS:            os.Getenv("TEST_KAFKA_TLS"),
		MutualTLS:      os.Getenv("TEST_KAFKA_MTLS"),
		SASL:           os.Getenv("TEST_KAFKA_SASL"),
		SASLWithoutTLS: os.Getenv("TEST_KAFKA_SASL_PLAINTEXT"),
		CAFile:         filepath.Join(folder, "ca.pem"),
		CertFile:       filepath.Join(folder, "client.pem"),
		KeyFile:        filepath.Join(folder, "client.key"),
	}
}

// SetPassword gives a SCRAM password to the user who has the group's name, and waits until the broker
// knows the password.
func (b *SecuredBed) SetPassword(mechanism kadm.ScramMechanism, password string) {
	b.T.Helper()
	// Only the number of iterations shows which password the broker has, so each password gets a new number.
	const minIterations = 4096
	iterations := max(minIterations, b.scramIterations(mechanism)+1)

	altered, err := b.Admin.AlterUserSCRAMs(b.T.Context(), nil, []kadm.UpsertSCRAM{{
		User:       b.Group,
		Mechanism:  mechanism,
		Iterations: iterations,
		Password:   password,
	}})
	Must(b.T, err)
	Must(b.T, altered.Error())
	Eventually(b.T, "the broker knows the password", func() bool { return b.scramIterations(mechanism) == iterations })
}

// scramIterations returns the iterations of the credential that the group's user has, or 0 if none is found.
func (b *SecuredBed) scramIterations(mechanism kadm.ScramMechanism) int32 {
	users, _ := b.Admin.DescribeUserSCRAMs(b.T.Context(), b.Group) // The caller polls.
	for _, credential := range users[b.Group].CredInfos {
		if credential.Mechanism == mechanism {
			return credential.Iterations
		}
	}
	return 0
}

// NewUser makes a user with the group's name and no ACL, and returns the settings that log in as the user.
func (b *SecuredBed) NewUser() []string {
	b.T.Helper()
	password := rand.Text()
	b.SetPassword(kadm.ScramSha512, password)
	return b.loginSettings("scram-sha-512", b.Group, password)
}

// AsPlainUser returns the settings that log in as PlainUser, which is quicker than making a user. Tests
// share the user, but each grants it only the test's own names.
func (b *SecuredBed) AsPlainUser() []string {
	return b.loginSettings("plain", PlainUser, PlainPassword)
}

func (b *SecuredBed) loginSettings(mechanism, user, password string) []string {
	return []string{
		"BROKERS=" + b.SASL,
		"KAFKA_CA_FILE=" + b.CAFile,
		"KAFKA_SASL_MECHANISM=" + mechanism,
		"KAFKA_USER=" + user,
		"KAFKA_PASSWORD=" + password,
	}
}

// ACL allows one operation. Its fields are spelled as for kafka-acls.sh.
type ACL struct{ Principal, Operation, Kind, Name, Pattern string }

// Grant creates ACLs, and waits until the broker knows them.
func (b *SecuredBed) Grant(acls ...ACL) {
	b.T.Helper()
	request := kmsg.NewPtrCreateACLsRequest()
	for _, acl := range acls {
		creation := kmsg.CreateACLsRequestCreation{
			Principal:      acl.Principal,
			ResourceName:   acl.Name,
			Host:           "*",
			PermissionType: kmsg.ACLPermissionTypeAllow,
		}
		Must(b.T, creation.Operation.UnmarshalText([]byte(acl.Operation)))
		Must(b.T, creation.ResourceType.UnmarshalText([]byte(acl.Kind)))
		Must(b.T, creation.ResourcePatternType.UnmarshalText([]byte(acl.Pattern)))
		request.Creations = append(request.Creations, creation)
	}

	response, err := request.RequestWith(b.T.Context(), b.Client)
	Must(b.T, err)
	for i, creation := range request.Creations {
		Must(b.T, kerr.ErrorForCode(response.Results[i].ErrorCode))
		Eventually(b.T, "the broker knows the ACL", func() bool { return b.hasACL(creation) })
	}
}

func (b *SecuredBed) hasACL(acl kmsg.CreateACLsRequestCreation) bool {
	request := kmsg.DescribeACLsRequest{
		ResourceType:        acl.ResourceType,
		ResourceName:        &acl.ResourceName,
		ResourcePatternType: acl.ResourcePatternType,
		Principal:           &acl.Principal,
		Operation:           acl.Operation,
		PermissionType:      acl.PermissionType,
	}
	found, err := request.RequestWith(b.T.Context(), b.Client)
	return err == nil && len(found.Resources) > 0
}

// GrantAll lets a user do anything with the names that start with the group's name.
func (b *SecuredBed) GrantAll(user string) {
	b.T.Helper()
	var acls []ACL
	for _, kind := range []string{"topic", "group", "transactional-id"} {
		acls = append(acls, ACL{
			Principal: "User:" + user,
			Operation: "All",
			Kind:      kind,
			Name:      b.Group,
			Pattern:   "prefixed",
		})
	}
	b.Grant(acls...)
}
