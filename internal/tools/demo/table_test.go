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

func TestTheTableHasOneHeaderAndSortsEachPrint(t *testing.T) {
	var out strings.Builder
	sessions := table{out: &out}
	sessions.add([]byte(`{"user_id":"bo","events":1,"window":{"start":"2026-03-01T10:05:00Z"}}`))
	sessions.add([]byte(`{"user_id":"ada","events":1,"window":{"start":"2026-03-01T10:00:00Z"}}`))
	sessions.add([]byte(`{"note":"from another client"}`))
	sessions.print()
	sessions.add([]byte(`{"user_id":"cy","events":1}`))
	sessions.print()

	var firstColumn []string
	for line := range strings.Lines(out.String()) {
		firstColumn = append(firstColumn, strings.Fields(line)[0])
	}
	if got := strings.Join(firstColumn, " "); got != "user_id ada bo cy" {
		t.Errorf("the rows are %s", got)
	}
}
