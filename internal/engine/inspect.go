package engine

import (
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Held is something that a State holds for a key.
type Held struct {
	Stage  int    // from 1, as check counts them
	Status string // HeldOpen, HeldClosed or HeldWaiting
	Object []byte // JSON, with the key's text in _key

	HasWindow  bool
	Start, End int64
}

// The statuses.
const (
	HeldOpen    = "open"
	HeldClosed  = "closed"  // and held until it expires
	HeldWaiting = "waiting" // rows in buckets
)

// Inspect returns what each stage holds for a key, which is written as a result's Kafka key.
// The last stage's windows have the columns of SELECT, and those of others their aggregates.
// A partition of window functions has the number of its rows.
func (s *State) Inspect(key string) (held []Held) {
	for number := s.From; number < s.To; number++ {
		layout := groupkey.Layout(len(s.job.stage(number).Keys))
		for _, identity := range identitiesOf(key, layout) {
			head := append(value.AppendQuoted([]byte(`{"_key":`), groupkey.Shown(layout.AppendText(nil, identity))), ',')
			held = append(held, s.heldWindows(number, identity, slices.Clip(head))...)
			waiting := 0
			s.operator(number).Holdings(func(h operator.Holding) {
				if h.Identity == identity {
					waiting += h.Waiting
				}
			})
			if waiting > 0 {
				held = append(held, Held{Stage: number + 1, Status: HeldWaiting, Object: fmt.Appendf(head, `"rows":%d}`, waiting)})
			}
		}
	}
	return held
}

// heldWindows begins each object with head.
func (s *State) heldWindows(number int, identity string, head []byte) (held []Held) {
	stage := s.job.stage(number)
	out := operator.NewOutput(s.job.spec(number), stage.Columns())
	shown := s.operator(number).Show(identity, out)
	if len(shown) == 0 {
		return nil
	}
	names, exprs := s.job.shownColumns(number)
	scope := &expr.Scope{}
	list := scope.NewList(exprs)
	encoder := json.NewResultEncoder(names)
	scope.Begin(len(shown))
	columns := list.Eval(out.Results, len(shown))
	for row, window := range shown {
		h := Held{Stage: number + 1, Status: HeldOpen}
		if window.Closed {
			h.Status = HeldClosed
		}
		start := out.Results[plan.StartColumn].Bits(row)
		end := out.Results[plan.EndColumn].Bits(row)
		h.HasWindow = stage.HasWindow()
		h.Start = start
		h.End = end
		switch {
		case stage.Kind == plan.Aggregating:
			id := groupkey.WindowID(identity, start, uint64(out.Results[plan.IdentityColumn].Bits(row)))
			stamp := format.Stamp{Start: start, End: end, ID: id, Time: end - 1, HasWindow: stage.HasWindow(), HasID: true}
			h.Object = slices.Concat(head, encoder.Append(nil, columns, row, &stamp, format.Pane{})[1:])
		case stage.HasWindow():
			h.Object = fmt.Appendf(head, `"rows":%d,"window":%s}`, window.Rows, json.AppendWindow(nil, start, end))
		default:
			h.Object = fmt.Appendf(head, `"rows":%d}`, window.Rows)
		}
		held = append(held, h)
	}
	return held
}

func (j *Job) shownColumns(number int) (names []string, exprs []*expr.Expr) {
	stage := j.stage(number)
	if stage.Kind == plan.Aggregating && number == j.last() {
		for i, name := range j.Plan.Output.Names {
			if name != "_key" {
				names = append(names, name)
				exprs = append(exprs, j.Plan.Output.Columns[i])
			}
		}
		return names, exprs
	}
	for i, a := range stage.Aggregates {
		names = append(names, a.String())
		exprs = append(exprs, expr.Input(plan.FirstKeyColumn+len(stage.Keys)+i, a.String()))
	}
	return names, exprs
}

// identitiesOf returns those that a key's text can mean.
func identitiesOf(key string, layout groupkey.Layout) []string {
	parsed := json.NewParser()(key)
	switch {
	case layout == 1 && key == format.Null:
		return []string{key, identityOf(value.Null)}
	case layout == 1 && parsed.Kind == value.KindJSON:
		return slices.Compact([]string{key, parsed.Text})
	case layout == 1:
		return slices.Compact([]string{key, identityOf(asBinary(value.String(key)))})
	case !format.IsArray(parsed):
		return nil
	}
	var parts []value.Value
	for _, text := range format.Parts(parsed.Text) {
		parts = append(parts, format.ValueOf(text))
	}
	if len(parts) != int(layout) {
		return nil
	}
	binary := slices.Clone(parts)
	for i, part := range parts {
		binary[i] = asBinary(part)
	}
	return slices.Compact([]string{identityOf(parts...), identityOf(binary...)})
}

// asBinary returns the Kafka key that text shows in hexadecimal, or the text if it could show none.
func asBinary(text value.Value) value.Value {
	raw, err := hex.DecodeString(text.Text)
	if key := value.FromBytes(string(raw)); err == nil && key.IsBinary() {
		return key
	}
	return text
}

func identityOf(parts ...value.Value) string {
	var columns []*column.Column
	for _, part := range parts {
		c := &column.New(1)[0]
		c.Append(part)
		columns = append(columns, c)
	}
	keys := groupkey.Batch{NullIsGroup: true}
	keys.Load(columns, 1)
	return keys.Identity(0)
}
