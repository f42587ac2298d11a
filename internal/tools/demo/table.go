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
	out     io.Writer
	waiting []session
	rows    int    // printed so far
	last    []byte // the latest record
}

// session takes any JSON where a user's own events decide the type.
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

// add skips a record that is no session, which another client may have written.
func (t *table) add(record []byte) {
	var s session
	if json.Unmarshal(record, &s) == nil && s.Events > 0 {
		t.waiting = append(t.waiting, s)
		t.last = record
	}
}

func (t *table) print() {
	const layout = "%-10s %-11s %6s %8s  %-19s %-15s %7s\n"
	slices.SortFunc(t.waiting, func(a, b session) int { return a.Window.Start.Compare(b.Window.Start) })
	for _, s := range t.waiting {
		t.rows++
		if t.rows == 1 {
			fmt.Fprintf(t.out, layout, "user_id", "start (UTC)", "events", "seconds", "entry", "exit", "spent")
		}
		fmt.Fprintf(t.out, layout, text(s.User), s.Window.Start.Format(time.TimeOnly), strconv.Itoa(s.Events),
			fmt.Sprintf("%.1f", s.Seconds), text(s.Entry), text(s.Exit), fmt.Sprintf("%.2f", s.Spent))
	}
	t.waiting = t.waiting[:0]
}

func text(member json.RawMessage) string {
	return terminal.Printable(strings.Trim(string(member), `"`))
}
