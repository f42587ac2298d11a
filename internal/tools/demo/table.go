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

// session is a result of the demo's query. Its product takes any JSON, since a user's own rows decide that type.
type session struct {
	Person  string          `json:"person"`
	Events  int             `json:"events"`
	Devices int             `json:"devices"`
	Channel string          `json:"channel"`
	Steps   int             `json:"steps"`
	Product json.RawMessage `json:"product"`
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
	const layout = "%-15s  %-11s %6s  %7s  %-14s %5s  %s\n"
	slices.SortFunc(t.unprinted, func(a, b session) int { return a.Window.Start.Compare(b.Window.Start) })

	for _, s := range t.unprinted {
		if t.rows == 0 {
			fmt.Fprintf(t.out, layout, "person", "start (UTC)", "events", "devices", "channel", "steps", "product")
		}
		fmt.Fprintf(t.out, layout,
			terminal.Printable(s.Person),
			s.Window.Start.Format(time.TimeOnly),
			strconv.Itoa(s.Events),
			strconv.Itoa(s.Devices),
			terminal.Printable(s.Channel),
			strconv.Itoa(s.Steps),
			cellText(s.Product),
		)
		t.rows++
	}
	t.unprinted = t.unprinted[:0]
}

func cellText(member json.RawMessage) string {
	if string(member) == "null" {
		return "-"
	}
	return terminal.Printable(strings.Trim(string(member), `"`))
}
