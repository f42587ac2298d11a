package testbed

import (
	"crypto/rand"
	"errors"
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
	TLS, MutualTLS, SASL, SASLWithoutTLS string
	CAFile, CertFile, KeyFile            string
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
		Bed: Real(t), TLS: os.Getenv("TEST_KAFKA_TLS"), MutualTLS: os.Getenv("TEST_KAFKA_MTLS"), SASL: os.Getenv("TEST_KAFKA_SASL"), SASLWithoutTLS: os.Getenv("TEST_KAFKA_SASL_PLAINTEXT"),
		CAFile: filepath.Join(folder, "ca.pem"), CertFile: filepath.Join(folder, "client.pem"), KeyFile: filepath.Join(folder, "client.key"),
	}
}

// SetPassword gives a SCRAM password to the user who has the group's name, and waits until the broker knows it.
func (b *SecuredBed) SetPassword(mechanism kadm.ScramMechanism, password string) {
	b.T.Helper()
	ctx := b.T.Context()
	iterations := int32(4096)
	known := func() int32 { // only the number of iterations shows which password the broker has
		users, _ := b.Admin.DescribeUserSCRAMs(ctx, b.Group) // it is polled
		for _, credential := range users[b.Group].CredInfos {
			if credential.Mechanism == mechanism {
				return credential.Iterations
			}
		}
		return 0
	}
	iterations = max(iterations, known()+1)
	altered, err := b.Admin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{User: b.Group, Mechanism: mechanism, Iterations: iterations, Password: password}})
	Must(b.T, err)
	Must(b.T, altered.Error())
	Eventually(b.T, "the broker knows the password", func() bool { return known() == iterations })
}

// NewUser makes the user who has the group's name, with no ACL, and returns the settings to log in as that.
func (b *SecuredBed) NewUser() []string {
	b.T.Helper()
	password := rand.Text()
	b.SetPassword(kadm.ScramSha512, password)
	return []string{"BROKERS=" + b.SASL, "KAFKA_CA_FILE=" + b.CAFile, "KAFKA_SASL_MECHANISM=scram-sha-512", "KAFKA_USER=" + b.Group, "KAFKA_PASSWORD=" + password}
}

// AsPlainUser returns the settings to log in as that, which costs less than a new user. Tests share it, and not their names.
func (b *SecuredBed) AsPlainUser() []string {
	return []string{"BROKERS=" + b.SASL, "KAFKA_CA_FILE=" + b.CAFile, "KAFKA_SASL_MECHANISM=plain", "KAFKA_USER=" + PlainUser, "KAFKA_PASSWORD=" + PlainPassword}
}

// ACL allows one operation. Its fields are spelled as for kafka-acls.sh.
type ACL struct{ Principal, Operation, Kind, Name, Pattern string }

// Grant creates ACLs, and waits until the broker knows them.
func (b *SecuredBed) Grant(acls ...ACL) {
	b.T.Helper()
	request := kmsg.NewPtrCreateACLsRequest()
	for _, acl := range acls {
		c := kmsg.CreateACLsRequestCreation{Principal: acl.Principal, ResourceName: acl.Name, Host: "*", PermissionType: kmsg.ACLPermissionTypeAllow}
		Must(b.T, errors.Join(c.Operation.UnmarshalText([]byte(acl.Operation)), c.ResourceType.UnmarshalText([]byte(acl.Kind)), c.ResourcePatternType.UnmarshalText([]byte(acl.Pattern))))
		request.Creations = append(request.Creations, c)
	}
	response, err := request.RequestWith(b.T.Context(), b.Client)
	Must(b.T, err)
	for i, c := range request.Creations {
		Must(b.T, kerr.ErrorForCode(response.Results[i].ErrorCode))
		Eventually(b.T, "the broker knows the ACL", func() bool {
			found, err := (&kmsg.DescribeACLsRequest{
				ResourceType: c.ResourceType, ResourceName: &c.ResourceName, ResourcePatternType: c.ResourcePatternType,
				Principal: &c.Principal, Operation: c.Operation, PermissionType: c.PermissionType,
			}).RequestWith(b.T.Context(), b.Client)
			return err == nil && len(found.Resources) > 0
		})
	}
}

// GrantAll lets a user do anything with the names that start with the group's.
func (b *SecuredBed) GrantAll(user string) {
	b.T.Helper()
	var acls []ACL
	for _, kind := range []string{"topic", "group", "transactional-id"} {
		acls = append(acls, ACL{Principal: "User:" + user, Operation: "All", Kind: kind, Name: b.Group, Pattern: "prefixed"})
	}
	b.Grant(acls...)
}
