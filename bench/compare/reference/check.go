package reference

import (
	"encoding/binary"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/goccy/go-json" // It takes a third of the time of encoding/json, and a run has a million results.
)

// Result has the columns of every workload. Other members of an engine's JSON are ignored.
type Result struct {
	User      string `json:"user_id,omitempty"`
	Bidder    int    `json:"bidder,omitempty"`
	Events    int    `json:"events,omitempty"`
	Bids      int    `json:"bids,omitempty"`
	Entry     string `json:"entry,omitempty"`
	Exit      string `json:"exit,omitempty"`
	Pages     int    `json:"pages,omitempty"`
	Purchases int    `json:"purchases,omitempty"`
	Cents     *int64 `json:"cents,omitempty"`
	Place     int    `json:"place,omitempty"`
	Window    Window `json:"window"`
}

// Window is a result's bounds.
type Window struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
}

// digest returns the same number for equal results, however an engine wrote them.
func (r *Result) digest() uint64 {
	fields := make([]byte, 0, 256)
	for _, text := range [...]string{r.User, r.Entry, r.Exit} {
		fields = binary.AppendUvarint(fields, uint64(len(text)))
		fields = append(fields, text...)
	}
	for _, number := range [...]int{r.Bidder, r.Events, r.Bids, r.Pages, r.Purchases, r.Place} {
		fields = binary.AppendVarint(fields, int64(number))
	}
	for _, bound := range [...]time.Time{r.Window.Start, r.Window.End} {
		fields = binary.AppendVarint(fields, bound.Unix())
		fields = binary.AppendVarint(fields, int64(bound.Nanosecond()))
	}
	if r.Cents != nil {
		fields = binary.AppendVarint(fields, *r.Cents)
	}
	return xxhash.Sum64(fields)
}

// Expected is a workload's results, in no order. It keeps a digest of each result.
type Expected struct {
	results iter.Seq[Result]
	digests []uint64 // sorted
}

// Expect runs a query.
func Expect(query Query, log *Log) *Expected {
	e := &Expected{results: query(log)}
	for result := range e.results {
		e.digests = append(e.digests, result.digest())
	}
	slices.Sort(e.digests)
	return e
}

// Count returns the number of results.
func (e *Expected) Count() int { return len(e.digests) }

// find returns the index of a result's digest, and whether the result is expected.
func (e *Expected) find(text []byte) (int, bool) {
	var result Result
	if err := json.Unmarshal(text, &result); err != nil {
		return 0, false
	}
	return slices.BinarySearch(e.digests, result.digest())
}

// Check compares one run's results with the expected.
type Check struct {
	expected *Expected
	seen     []bool // by index in expected.digests
	right    int
	wrong    int
	example  string // the first wrong result
}

// NewCheck returns a Check that has seen nothing.
func (e *Expected) NewCheck() *Check {
	return &Check{expected: e, seen: make([]bool, e.Count())}
}

// Add takes one result's JSON.
func (c *Check) Add(text []byte) {
	if i, expected := c.expected.find(text); expected && !c.seen[i] {
		c.seen[i] = true
		c.right++
		return
	}
	c.wrong++
	if c.wrong == 1 {
		c.example = string(text)
	}
}

// RightSoFar reports whether each result was expected, and came once.
func (c *Check) RightSoFar() bool { return c.wrong == 0 }

// Err says how the results differ from the expected, if they do.
func (c *Check) Err() error {
	missing := c.expected.Count() - c.right
	if missing == 0 && c.wrong == 0 {
		return nil
	}

	text := fmt.Sprintf("%d of %d results are right", c.right, c.expected.Count())
	if c.wrong > 0 {
		text += fmt.Sprintf("; %d are wrong or repeated, such as %s", c.wrong, c.example)
	}
	if missing > 0 {
		text += fmt.Sprintf("; %d are missing, such as %s", missing, c.firstMissing())
	}
	return fmt.Errorf("the results differ from the reference: %s", text)
}

func (c *Check) firstMissing() []byte {
	for result := range c.expected.results {
		if i, _ := slices.BinarySearch(c.expected.digests, result.digest()); !c.seen[i] {
			text, _ := json.Marshal(result) // It fails only on a year beyond 9999.
			return text
		}
	}
	return nil
}
