package secret_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestATextKeepsItsLastValueThatPassedTheCheck(t *testing.T) {
	var (
		files   secret.Files
		reports []string
	)
	files.OnFailure(func(err error) { reports = append(reports, err.Error()) })
	check := func(line string) error {
		if line == "refused" {
			return errors.New("the check failed")
		}
		return nil
	}
	path := testbed.File(t, "password", " first\r\n")
	text, err := files.Text(secret.File{Setting: "PASSWORD_FILE", Path: path}, check)
	testbed.Must(t, err)

	got := []string{text()}
	for _, content := range []string{"refused", "", "second"} {
		testbed.Rewrite(t, path, content)
		got = append(got, text())
	}
	if want := []string{"first", "first", "first", "second"}; !slices.Equal(got, want) {
		t.Errorf("the values were %q, want %q", got, want)
	}
	testbed.SameLines(t, reports, []string{"the check failed", "PASSWORD_FILE names an empty file"})
}

func TestAnErrorNamesTheSettingAndNotThePath(t *testing.T) {
	_, err := new(secret.Files).Text(secret.File{Setting: "PASSWORD_FILE", Path: "hunter2"}, nil)

	testbed.Mentions(t, fmt.Sprint(err), "PASSWORD_FILE names a file that cannot be read")
	if strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("the path is in: %v", err)
	}
}

func TestANewCertificateWaitsForItsKey(t *testing.T) {
	next := testbed.NewCertificate(t)
	first := testbed.NewCertificate(t)
	cert := secret.File{Setting: "CERT_FILE", Path: testbed.File(t, "cert", testbed.Content(t, first.CertFile))}
	key := secret.File{Setting: "KEY_FILE", Path: testbed.File(t, "key", testbed.Content(t, first.KeyFile))}
	certificates, err := new(secret.Files).Certificates(secret.File{}, cert, key)
	testbed.Must(t, err)
	original := certificates.Config().Certificates[0].Leaf

	testbed.Rewrite(t, cert.Path, testbed.Content(t, next.CertFile))
	if !certificates.Config().Certificates[0].Leaf.Equal(original) {
		t.Error("the new certificate is used with the old key")
	}
	testbed.Rewrite(t, key.Path, testbed.Content(t, next.KeyFile))
	if certificates.Config().Certificates[0].Leaf.Equal(original) {
		t.Error("the old certificate is still used")
	}
}
