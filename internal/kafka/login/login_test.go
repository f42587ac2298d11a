package login_test

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/kafka/login"
	"github.com/sessionizer/sessionizer/internal/testbed"
)

// firstMessage returns what a login would first send to a broker.
func firstMessage(t *testing.T, method login.Method) (string, error) {
	_, message, err := method.Mechanism.Authenticate(t.Context(), "localhost:9092")
	return string(message), err
}

func TestEachLoginAsksForTheCredentialsAgain(t *testing.T) {
	for kind, name := range map[login.Kind]string{
		login.Plain:    "PLAIN",
		login.Scram256: "SCRAM-SHA-256",
		login.Scram512: "SCRAM-SHA-512",
	} {
		var user string
		method := login.WithPassword(kind, func() string { return user }, secret.Fixed("hunter2"))
		if method.Kind != kind || method.Mechanism.Name() != name {
			t.Errorf("%s gave the mechanism %s", kind, method.Mechanism.Name())
		}

		for _, user = range []string{"ada-first", "ada-second"} {
			message, err := firstMessage(t, method)
			testbed.Must(t, err)
			testbed.Mentions(t, message, user)
			if sendsPassword := strings.Contains(message, "hunter2"); sendsPassword != (kind == login.Plain) {
				t.Errorf("%s sends %q", kind, message)
			}
		}
	}
}
