package demo

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/testbed"
)

func TestTheTableEscapesControlCharacters(t *testing.T) {
	var out strings.Builder
	sessions := table{out: &out}
	sessions.add([]byte("{\"person\":\"\u009b2J\",\"events\":1,\"product\":\"\\u001b[2J\"}"))
	sessions.print()
	testbed.Mentions(t, out.String(), `\u009b2J`, `\u001b[2J`)
}

func TestTheTableHasOneHeaderAndSortsEachPrint(t *testing.T) {
	var out strings.Builder
	sessions := table{out: &out}
	sessions.add([]byte(`{"person":"bo","events":1,"window":{"start":"2026-03-01T10:05:00Z"}}`))
	sessions.add([]byte(`{"person":"ada","events":1,"window":{"start":"2026-03-01T10:00:00Z"}}`))
	sessions.add([]byte(`{"note":"from another client"}`))
	sessions.print()
	sessions.add([]byte(`{"person":"cy","events":1}`))
	sessions.print()

	var firstColumn []string
	for line := range strings.Lines(out.String()) {
		firstColumn = append(firstColumn, strings.Fields(line)[0])
	}
	if got := strings.Join(firstColumn, " "); got != "person ada bo cy" {
		t.Errorf("the rows are %s", got)
	}
}
