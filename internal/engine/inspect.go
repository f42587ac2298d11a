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
	"github.com/sessionizer/sessionizer/internal/operator/stitch"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// KeyState is something that a State holds for a key.
type KeyState struct {
	Stage  int    // from 1, as check counts them
	Status string // one of the statuses below
	Object []byte // JSON, with the key's text in _key

	HasWindow  bool
	Start, End int64 // in microseconds
}

// The statuses of what is held.
const (
	StatusOpen    = "open"
	StatusClosed  = "closed"  // and held until it expires
	StatusWaiting = "waiting" // rows that wait for the watermark to put them in order
	// StatusRemembered is the user that STITCH remembers for a device.
	StatusRemembered = "remembered"
)

// Inspect returns what each stage holds for a key, which is written as a result's Kafka key. It changes nothing.
//
// The last stage's windows have the columns of SELECT, and an earlier stage's windows have its aggregates.
// A partition of window functions has the number of its rows.
func (s *State) Inspect(key string) []KeyState {
	var held []KeyState
	for number := s.From; number < s.To; number++ {
		layout := groupkey.Layout(len(s.job.stage(number).Keys))
		for _, encodedKey := range possibleKeys(key, layout) {
			keyText := s.job.KeyText(number, encodedKey)
			head := fmt.Sprintf(`{"_key":%s,`, value.AppendQuoted(nil, keyText))
			held = append(held, s.heldWindows(number, encodedKey, head)...)
			held = append(held, s.rememberedUser(number, encodedKey, head)...)

			if rows := s.inspector(number).Waiting(encodedKey); rows > 0 {
				held = append(held, KeyState{
					Stage:  number + 1,
					Status: StatusWaiting,
					Object: fmt.Appendf(nil, `%s"rows":%d}`, head, rows),
				})
			}
		}
	}
	return held
}

// rememberedUser returns the user that a stage remembers for a device, if any. The object starts with head.
func (s *State) rememberedUser(number int, encodedKey, head string) []KeyState {
	devices, stitches := s.inspector(number).(*stitch.Operator)
	if !stitches {
		return nil
	}
	user, seenAt := devices.LastUser(encodedKey)
	if user.IsNull() {
		return nil
	}
	object := fmt.Appendf(nil, `%s"person":%s,"person_user":%s,"identified_at":%s}`, head,
		value.AppendQuoted(nil, expr.UserPrefix+string(user.AppendText(nil))), user.AppendJSON(nil),
		value.Time(seenAt).AppendJSON(nil))
	return []KeyState{{Stage: number + 1, Status: StatusRemembered, Object: object}}
}

// heldWindows returns the windows that a stage holds for a key. Each object starts with head.
func (s *State) heldWindows(number int, encodedKey, head string) []KeyState {
	stage := s.job.stage(number)
	output := operator.NewOutput(s.job.operatorSpec(number), stage.Columns())
	windows := s.inspector(number).Show(encodedKey, output)
	if len(windows) == 0 {
		return nil
	}

	s.renumberingOf(number).apply(output)

	names, exprs := s.job.inspectedColumns(number)
	scope := &expr.Scope{}
	list := scope.NewList(exprs)
	scope.Begin(len(windows))
	results := format.NewResults(names)
	results.View(list.Eval(output.Results, len(windows)))

	var all []KeyState
	for row, window := range windows {
		held := KeyState{
			Stage:     number + 1,
			Status:    StatusOpen,
			HasWindow: stage.HasWindow(),
			Start:     output.Results[plan.StartColumn].Bits(row),
			End:       output.Results[plan.EndColumn].Bits(row),
		}
		if window.Closed {
			held.Status = StatusClosed
		}

		switch {
		case stage.Kind == plan.Aggregating:
			stamp := held.stamp(output.Results[plan.EncodedKeyColumn].Bits(row), encodedKey)
			results.Add(row, &stamp)
			object := json.AppendResult(nil, results, row)
			held.Object = append([]byte(head), object[len("{"):]...)
		case held.HasWindow:
			bounds := json.AppendWindow(nil, held.Start, held.End)
			held.Object = fmt.Appendf(nil, `%s"rows":%d,"window":%s}`, head, window.Rows, bounds)
		default:
			held.Object = fmt.Appendf(nil, `%s"rows":%d}`, head, window.Rows)
		}
		all = append(all, held)
	}
	return all
}

// stamp returns the stamp that the window's result would have. number tells apart the windows with one start.
func (h KeyState) stamp(number int64, encodedKey string) format.Stamp {
	return format.Stamp{
		Start:     h.Start,
		End:       h.End,
		Time:      h.End - 1,
		ID:        groupkey.WindowID(encodedKey, h.Start, uint64(number)),
		HasWindow: h.HasWindow,
		HasID:     true,
	}
}

// inspectedColumns returns the columns that Inspect shows for a stage's windows.
func (j *Job) inspectedColumns(number int) (names []string, exprs []*expr.Expr) {
	stage := j.stage(number)
	if stage.Kind == plan.Aggregating && number == j.lastStage() {
		for i, name := range j.Plan.Output.Names {
			if name != "_key" {
				names = append(names, name)
				exprs = append(exprs, j.Plan.Output.Columns[i])
			}
		}
		return names, exprs
	}

	firstAggregate := plan.FirstKeyColumn + len(stage.Keys)
	for i, spec := range stage.Aggregates {
		names = append(names, spec.String())
		exprs = append(exprs, expr.Input(firstAggregate+i, spec.String()))
	}
	return names, exprs
}

// possibleKeys returns the encoded keys that a key's text can mean. The text null may be a string or NULL, and
// hexadecimal text may be a string or the bytes that it shows.
func possibleKeys(text string, layout groupkey.Layout) []string {
	parsed := json.NewParser()(text)
	if layout == 1 {
		switch {
		case text == format.Null:
			return []string{text, encodeKey(value.Null)}
		case parsed.Kind == value.KindJSON:
			return slices.Compact([]string{text, parsed.Text})
		}
		return slices.Compact([]string{text, encodeKey(asBinary(value.String(text)))})
	}

	if !format.IsArray(parsed) {
		return nil
	}
	var parts, binaryParts []value.Value
	for _, partText := range format.Parts(parsed.Text) {
		part := format.ValueOf(partText)
		parts = append(parts, part)
		binaryParts = append(binaryParts, asBinary(part))
	}
	if len(parts) != int(layout) {
		return nil
	}
	return slices.Compact([]string{encodeKey(parts...), encodeKey(binaryParts...)})
}

// asBinary returns the binary Kafka key that a text shows in hexadecimal, or the text if it could show none.
func asBinary(text value.Value) value.Value {
	raw, err := hex.DecodeString(text.Text)
	if err != nil {
		return text
	}
	if key := value.FromBytes(string(raw)); key.IsBinary() {
		return key
	}
	return text
}

func encodeKey(parts ...value.Value) string {
	var columns []*column.Column
	for _, part := range parts {
		c := &column.New(1)[0]
		c.Append(part)
		columns = append(columns, c)
	}
	keys := groupkey.Batch{NullIsGroup: true}
	keys.Load(columns, 1)
	return keys.EncodedKey(0)
}
