package demo

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
)

// table prints sessions for a person to read.
type table struct {
	out        io.Writer
	unprinted  []session
	rows       int    // printed so far
	lastRecord []byte // of the latest session added
}

// session is a result of the demo's query. Its raw members take any JSON, since a user's own events decide their types.
type session struct {
	User    json.RawMessage `json:"user_id"`
	Events  int             `json:"events"`
	Seconds float64         `json:"seconds"`
	Entry   json.RawMessage `json:"entry"`
	Exit    json.RawMessage `json:"exit"`
	Spent   float64         `json:"spent"`
	Window  struct {
		Start time.Time `json:"start"`
	} `json:"window"`
}

// add keeps a session for the next print. It skips a record that is not a session, which another client may have
// written.
func (t *table) add(record []byte) {
	var s session
	if err := json.Unmarshal(record, &s); err != nil || s.Events <= 0 {
		return
	}
	t.unprinted = append(t.unprinted, s)
	t.lastRecord = record
}

// print writes the sessions that have been added since the last call, in the order of their starts.
func (t *table) print() {
	const layout = "%-10s %-11s %6s %8s  %-19s %-15s %7s\n"
	slices.SortFunc(t.unprinted, func(a, b session) int { return a.Window.Start.Compare(b.Window.Start) })

	for _, s := range t.unprinted {
		if t.rows == 0 {
			fmt.Fprintf(t.out, layout, "user_id", "start (UTC)", "events", "seconds", "entry", "exit", "spent")
		}
		fmt.Fprintf(t.out, layout,
			cellText(s.User),
			s.Window.Start.Format(time.TimeOnly),
			strconv.Itoa(s.Events),
			fmt.Sprintf("%.1f", s.Seconds),
			cellText(s.Entry),
			cellText(s.Exit),
			fmt.Sprintf("%.2f", s.Spent),
		)
		t.rows++
	}
	t.unprinted = t.unprinted[:0]
}

func cellText(member json.RawMessage) string {
	return terminal.Printable(strings.Trim(string(member), `"`))
}
