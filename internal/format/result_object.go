package format

import (
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/value"
)

// objectBuffers hold the parts of one result's Datum.
type objectBuffers struct {
	members  []Datum
	window   [2]Datum
	pane     [3]Datum
	replaces []Datum
	capped   []Datum
	text     []byte
}

// Object returns a result with its members in the order of its JSON. It is valid until the next call.
func (r *Results) Object(i int) Datum {
	b := &r.object
	b.members = b.members[:0]
	b.text = b.text[:0]

	pane := r.Pane(i)
	if !pane.Retraction {
		r.addColumns(i)
		r.addStamp(i)
	}
	if pane.Retraction || pane.Timing != "" {
		b.addPane(pane)
	}
	return objectDatum("", b.members)
}

func (r *Results) addColumns(i int) {
	b := &r.object
	for c, label := range r.labels {
		v := r.Columns[c].At(int(r.Rows[i]))
		if label != "" {
			b.add(label, v)
			continue
		}
		for label, text := range r.RecordMembers(v, i) {
			b.add(label, value.JSON(b.compact(text)))
		}
	}

	if r.HasCapped(i) {
		b.capped = b.capped[:0]
		for label := range r.CappedLabels(i) {
			b.capped = append(b.capped, Datum{Value: value.JSON(label)})
		}
		b.members = append(b.members, arrayDatum(`"`+CappedName+`"`, b.capped))
	}
}

func (r *Results) addStamp(i int) {
	b := &r.object
	if len(r.Starts) > 0 {
		b.window[0] = Datum{Label: `"start"`, Value: stampTime(r.Starts[i])}
		b.window[1] = Datum{Label: `"end"`, Value: stampTime(r.Ends[i])}
		b.members = append(b.members, objectDatum(`"window"`, b.window[:]))
	}
	if len(r.IDs) > 0 {
		b.add(`"_id"`, b.idText(r.IDs[i]))
	}
	if len(r.Times) > 0 {
		b.add(`"_timestamp"`, stampTime(r.Times[i]))
	}
}

// stampTime is value.Time, but keeps a time that is out of range, as a window's end can be.
func stampTime(micros int64) value.Value { return value.Value{Kind: value.KindTime, Bits: micros} }

func (b *objectBuffers) add(label string, v value.Value) {
	b.members = append(b.members, Datum{Label: label, Value: v})
}

func (b *objectBuffers) addPane(pane Pane) {
	b.replaces = b.replaces[:0]
	for _, id := range pane.Replaces {
		b.replaces = append(b.replaces, Datum{Value: b.idText(id)})
	}
	b.pane[0] = Datum{Label: `"index"`, Value: value.Int(int64(pane.Index))}
	b.pane[1] = Datum{Label: `"timing"`, Value: value.String(pane.Timing)}
	b.pane[2] = arrayDatum(`"replaces"`, b.replaces)
	b.members = append(b.members, objectDatum(`"_pane"`, b.pane[:]))
}

func (b *objectBuffers) idText(id ID) value.Value {
	start := len(b.text)
	b.text = AppendID(b.text, &id)
	return value.String(value.Borrow(b.text[start:]))
}

func (b *objectBuffers) compact(text string) string {
	if !strings.ContainsAny(text[:1], "{[") {
		return text
	}
	start := len(b.text)
	b.text = AppendCompact(b.text, text)
	return value.Borrow(b.text[start:])
}

// AppendCompact appends valid JSON without the white space between its tokens.
func AppendCompact(dst []byte, text string) []byte {
	copied := 0
	for i := 0; i < len(text); i++ {
		if text[i] == '"' {
			i = ClosingQuote(value.Bytes(text), i)
		} else if text[i] <= ' ' {
			dst = append(dst, text[copied:i]...)
			copied = i + 1
		}
	}
	return append(dst, text[copied:]...)
}
