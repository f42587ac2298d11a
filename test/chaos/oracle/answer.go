package oracle

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// result is a record of the output.
type result struct {
	key     string
	value   string
	columns columns // Each is a json.RawMessage. A value that is not an object has none.
	members
}

// members are the parts of a result that its panes are followed by.
type members struct {
	ID     string      `json:"_id"`
	Events []int64     `json:"ids"`
	Reason closeReason `json:"reason"`
	Window window      `json:"window"`
	Pane   struct {
		Index    int      `json:"index"`
		Timing   timing   `json:"timing"`
		Replaces []string `json:"replaces"`
	} `json:"_pane"`
}

func readResult(key, value []byte) *result {
	r := &result{key: string(key), value: string(value), columns: columns{}}
	var raw map[string]json.RawMessage
	if json.Unmarshal(value, &raw) != nil || json.Unmarshal(value, &r.members) != nil {
		return r
	}
	for name, text := range raw {
		if name != "_id" && name != "_timestamp" && name != "_pane" {
			r.columns[name] = text
		}
	}
	return r
}

func (r *result) String() string { return fmt.Sprintf("%s with key %s", r.value, r.key) }

// expectedRow is a row of the batch answer.
type expectedRow struct {
	key     string
	columns string
	rank    int // It rises from each of a key's rows to the next, unless they tie.
	sight   Sight
}

func (r expectedRow) String() string { return r.columns }

// Answer is what must come out.
type Answer struct {
	identity string
	rows     checklist[string, expectedRow] // by the text of the column identity
	letters  checklist[Position, Letter]
	latest   map[string]int // the highest rank that has come, by key
	ledger   *ledger        // nil unless the job allows lateness
	sights   Sights
}

// Answer computes the batch answer. Nothing may be added afterwards.
func (in *Input) Answer() *Answer {
	query := in.spec.Query
	a := &Answer{
		identity: query.identity,
		letters:  in.letters,
		latest:   map[string]int{},
		sights:   in.sights,
	}
	rank := 0
	for _, r := range query.answer(in.events) {
		if !r.isTied {
			rank++
		}
		a.rows.expect(fmt.Sprint(r.columns[query.identity]), expectedRow{
			key:     strconv.FormatInt(r.key, 10),
			columns: r.columns.String(),
			rank:    rank,
			sight:   r.sight,
		})
	}
	if in.spec.Lateness > 0 {
		a.ledger = newLedger(in)
	}
	return a
}

// Result takes a record of the output. A key's results must come in the topic's order.
func (a *Answer) Result(key, value []byte) {
	r := readResult(key, value)
	if a.ledger != nil {
		a.ledger.enter(r)
	} else {
		a.enterFinal(r)
	}
}

// enterFinal takes a result that no pane supersedes. Results keep their key's order, unless panes correct them.
func (a *Answer) enterFinal(r *result) {
	a.rows.enter(fmt.Sprintf("%s", r.columns[a.identity]), r.String(), func(want expectedRow) bool {
		inOrder := a.ledger != nil || want.rank >= a.latest[want.key]
		a.latest[want.key] = max(a.latest[want.key], want.rank)
		if want.sight != "" {
			a.sights[want.sight]++
		}
		return inOrder && r.key == want.key && r.columns.String() == want.columns
	})
}

// DeadLetter takes a dead letter, and the origin that its headers give.
func (a *Answer) DeadLetter(origin Position, got Letter) {
	a.letters.enter(origin, fmt.Sprint(got, " from ", origin), func(want Letter) bool { return got == want })
}

// Verdict is how the output compares with the answer.
type Verdict struct {
	// Results is for the results that a reader is left with, who upserts by _id and deletes what is replaced.
	Results Tally
	Panes   Tally // empty unless the job allows lateness
	Letters Tally
	Sights  Sights
}

// Verdict counts all that has not come as lost. Call it once, at the end.
func (a *Answer) Verdict() Verdict {
	v := Verdict{Letters: a.letters.close(), Sights: a.sights}
	if a.ledger != nil {
		for _, r := range a.ledger.live {
			a.enterFinal(r)
		}
		v.Panes = a.ledger.close()
	}
	v.Results = a.rows.close()
	return v
}
