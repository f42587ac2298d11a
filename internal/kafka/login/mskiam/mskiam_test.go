package mskiam_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/kafka/login/mskiam"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// useProfile leaves the SDK no source of credentials but the default profile of a configuration file.
func useProfile(t *testing.T, profile string) {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(t.TempDir(), "absent"))
	t.Setenv("AWS_CONFIG_FILE", testbed.File(t, "config", "[default]\n"+profile))
}

func TestCredentialsAreNotLookedForBeforeTheFirstLogin(t *testing.T) {
	useProfile(t, "")
	credentials := mskiam.Credentials()
	useProfile(t, "aws_access_key_id = KEY\naws_secret_access_key = hunter2\naws_session_token = TOKEN\n")

	auth, err := credentials(t.Context())
	testbed.Must(t, err)
	if auth.AccessKey != "KEY" || auth.SecretKey != "hunter2" || auth.SessionToken != "TOKEN" {
		t.Errorf("got %+v", auth)
	}
}

func TestWhatACredentialProcessPrintsIsNotShown(t *testing.T) {
	useProfile(t, "credential_process = echo hunter2\n")

	_, err := mskiam.Credentials()(t.Context())
	testbed.Mentions(t, fmt.Sprint(err), "credential_process failed")
	if strings.Contains(fmt.Sprint(err), "hunter2") {
		t.Errorf("the process's output is in: %v", err)
	}
}
