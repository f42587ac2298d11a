package demo

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTheTableEscapesControlCharacters(t *testing.T) {
	var out strings.Builder
	sessions := table{out: &out}
	sessions.add([]byte("{\"user_id\":\"\u009b2J\",\"events\":1,\"entry\":\"\\u001b[2J\"}"))
	sessions.print()
	testbed.Mentions(t, out.String(), `\u009b2J`, `\u001b[2J`)
}
