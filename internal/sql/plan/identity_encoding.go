package plan

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/wire"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// The first byte of an encoded Identity is its version. Version 1 was lines of text, which
// ParseIdentityV1 reads. Any change of the layout takes a new number.
const (
	identityVersion = 2
	// stitchedVersion is for the identities whose first stage is Stitching, and in which no window has a Placement.
	stitchedVersion = 3
	// placedVersion is for the identities in which a window has a Placement, and for no others. They may stitch.
	placedVersion = 4
)

// placedKind is added to the stored kind of a window that has a Placement.
const placedKind = 8

func (id Identity) version() byte {
	switch {
	case slices.ContainsFunc(id.Stages, func(s StageIdentity) bool { return s.Window.isPlaced() }):
		return placedVersion
	case id.stitches():
		return stitchedVersion
	}
	return identityVersion
}

// Append appends the identity's stored form to dst. docs/internals.md gives the layout.
func (id Identity) Append(dst []byte) []byte {
	w := identityWriter{append(dst, id.version())}
	writeList(&w, id.Unnests, w.unnest)
	writeList(&w, id.Stages, w.stage)
	return w.buffer
}

// DecodeIdentity reads what Identity.Append wrote. The result does not borrow the data.
func DecodeIdentity(data []byte) (Identity, error) {
	r := identityReader{wire.NewReader(data)}
	version := r.Byte()
	if r.Err() == nil && (version < identityVersion || version > placedVersion) {
		return Identity{}, fmt.Errorf("its plan's identity has format version %d, which this release does not know; "+
			"it is corrupt, or a later release wrote it", version)
	}

	var id Identity
	id.Unnests = readList(r, r.unnest)
	id.Stages = readList(r, r.stage)
	if id.version() != version {
		r.Fail()
	}
	if err := r.End(); err != nil {
		return Identity{}, err
	}
	return id, nil
}

// Digest returns a short hash of all that the plan computes: its Identity, and also its event time, filters,
// DEDUP_BY, output columns and tables. It tells a query from another that would fit the same state.
func (p *Plan) Digest() string {
	w := identityWriter{p.Identity().Append(nil)}
	w.text(p.Time.String())
	w.text(spellOptional(p.Filter))
	for _, stage := range p.Stages {
		w.texts(spellAll(stage.EventID))
		w.text(spellOptional(stage.Having))
		if stage.Kind == Stitching {
			w.text(stage.Values[KeepValue].String())
		}
	}
	w.texts(p.Output.Names)
	w.texts(spellAll(p.Output.Columns))
	w.flag(p.Output.HasWindow)
	w.flag(p.Output.HasID)
	for _, t := range p.Tables {
		w.text(t.String())
	}

	sum := sha256.Sum256(w.buffer)
	return hex.EncodeToString(sum[:8])
}

// identityWriter encodes the parts of an Identity. Each method has a twin on identityReader.
type identityWriter struct{ buffer []byte }

func writeList[T any](w *identityWriter, items []T, write func(T)) {
	w.unsigned(uint64(len(items)))
	for _, item := range items {
		write(item)
	}
}

func (w *identityWriter) unsigned(n uint64)        { w.buffer = binary.AppendUvarint(w.buffer, n) }
func (w *identityWriter) signed(n int64)           { w.buffer = binary.AppendVarint(w.buffer, n) }
func (w *identityWriter) duration(d time.Duration) { w.unsigned(uint64(d.Microseconds())) }
func (w *identityWriter) text(s string)            { w.buffer = wire.AppendString(w.buffer, s) }
func (w *identityWriter) texts(list []string)      { writeList(w, list, w.text) }

func (w *identityWriter) flag(set bool) {
	if set {
		w.unsigned(1)
	} else {
		w.unsigned(0)
	}
}

func (w *identityWriter) unnest(unnest UnnestIdentity) {
	w.text(unnest.Array)
	w.flag(unnest.KeepsEmpty)
}

func (w *identityWriter) stage(stage StageIdentity) {
	w.unsigned(uint64(stage.ID))
	w.unsigned(uint64(stage.Kind))
	w.texts(stage.Keys)
	w.window(stage.Window)
	writeList(w, stage.Aggregates, w.aggregate)
	writeList(w, stage.Functions, w.function)
	w.texts(stage.Values)
	w.unsigned(uint64(stage.Retention))
	if stage.Retention == RetainTop {
		w.text(string(stage.Top.By))
		w.signed(stage.Top.Limit)
	}
	w.flag(stage.EmitsOnce)
	if stage.Kind == Stitching {
		w.duration(stage.Stitch.Lookback)
		w.duration(stage.Stitch.Remember)
		w.text(stage.Stitch.ResetWhen)
	}
}

func (w *identityWriter) window(window WindowIdentity) {
	if window.isPlaced() {
		w.unsigned(uint64(window.Kind) + placedKind)
		w.placement(window.Placement)
	} else {
		w.unsigned(uint64(window.Kind))
	}

	switch window.Kind {
	case SessionWindow:
		w.duration(window.Gap)
		w.text(window.ComputedGap)
		w.duration(window.MaxDuration)
		w.signed(window.MaxEvents)
		w.text(window.EndWhen)
		w.text(window.StartWhen)
		w.texts(window.SplitOn)
	case TumblingWindow:
		w.duration(window.Size)
	case SlidingWindow:
		w.duration(window.Size)
		w.duration(window.Slide)
	case InheritedWindow:
		w.text(window.Start)
		w.text(window.End)
	}
}

func (w *identityWriter) placement(p Placement) {
	w.text(p.Zone)
	w.signed(p.Offset.Microseconds())
	w.flag(p.Months)
	w.duration(p.MonthOffset)
	w.flag(p.ByStart)
}

func (w *identityWriter) aggregate(a AggregateIdentity) {
	w.text(a.Name)
	w.flag(a.Distinct)
	w.texts(a.Args)
	w.text(a.Filter)
}

func (w *identityWriter) function(f FunctionIdentity) {
	w.text(string(f.Function))
	if f.Function == windowspec.Aggregate {
		w.aggregate(f.Aggregate)
	} else {
		w.texts(f.Args)
		w.signed(f.N)
	}
	if f.Function.Framed() {
		w.flag(f.Frame.Range)
		w.bound(f.Frame.Start)
		w.bound(f.Frame.End)
	}
	writeList(w, f.OrderBy, w.sortKey)
}

func (w *identityWriter) bound(bound BoundIdentity) {
	w.flag(bound.Unbounded)
	w.text(bound.Edge)
	w.signed(bound.Rows)
}

func (w *identityWriter) sortKey(key SortKeyIdentity) {
	w.text(key.Value)
	w.flag(key.Descending)
	w.flag(key.NullsFirst)
}

// identityReader decodes the parts of an Identity. Like its wire.Reader, it returns zeros after a failure.
type identityReader struct{ *wire.Reader }

func readList[T any](r identityReader, read func() T) []T {
	var items []T
	for range r.Count() {
		items = append(items, read())
		if r.Err() != nil {
			return nil
		}
	}
	return items
}

// upTo reads an unsigned number, and fails if it is above the limit.
func (r identityReader) upTo(limit uint64) uint64 {
	n := r.Uvarint()
	if n > limit {
		r.Fail()
		return 0
	}
	return n
}

func (r identityReader) flag() bool      { return r.upTo(1) == 1 }
func (r identityReader) text() string    { return string(r.Bytes()) }
func (r identityReader) texts() []string { return readList(r, r.text) }

func (r identityReader) duration() time.Duration {
	const mostMicroseconds = math.MaxInt64 / uint64(time.Microsecond)
	return time.Duration(r.upTo(mostMicroseconds)) * time.Microsecond
}

func (r identityReader) unnest() (unnest UnnestIdentity) {
	unnest.Array = r.text()
	unnest.KeepsEmpty = r.flag()
	return unnest
}

func (r identityReader) stage() (stage StageIdentity) {
	stage.ID = StageID(r.upTo(math.MaxInt32))
	stage.Kind = Kind(r.upTo(uint64(Stitching)))
	stage.Keys = r.texts()
	stage.Window = r.window()
	stage.Aggregates = readList(r, r.aggregate)
	stage.Functions = readList(r, r.function)
	stage.Values = r.texts()
	stage.Retention = Retention(r.upTo(uint64(RetainTop)))
	if stage.Retention == RetainTop {
		stage.Top.By = windowspec.Function(r.text())
		stage.Top.Limit = r.Varint()
	}
	stage.EmitsOnce = r.flag()
	if stage.Kind == Stitching {
		stage.Stitch.Lookback = r.duration()
		stage.Stitch.Remember = r.duration()
		stage.Stitch.ResetWhen = r.text()
	}
	return stage
}

func (r identityReader) window() (window WindowIdentity) {
	window.Kind = WindowKind(r.upTo(uint64(InstantWindow) + placedKind))
	if window.Kind >= TumblingWindow+placedKind {
		window.Kind -= placedKind
		window.Placement = r.placement()
	}
	if window.Kind > InheritedWindow {
		r.Fail()
	}

	switch window.Kind {
	case SessionWindow:
		window.Gap = r.duration()
		window.ComputedGap = r.text()
		window.MaxDuration = r.duration()
		window.MaxEvents = r.Varint()
		window.EndWhen = r.text()
		window.StartWhen = r.text()
		window.SplitOn = r.texts()
	case TumblingWindow:
		window.Size = r.duration()
	case SlidingWindow:
		window.Size = r.duration()
		window.Slide = r.duration()
	case InheritedWindow:
		window.Start = r.text()
		window.End = r.text()
	}
	return window
}

func (r identityReader) placement() (p Placement) {
	p.Zone = r.text()
	p.Offset = time.Duration(r.Varint()) * time.Microsecond
	p.Months = r.flag()
	p.MonthOffset = r.duration()
	p.ByStart = r.flag()
	if !p.isPlaced() {
		r.Fail()
	}
	return p
}

func (r identityReader) aggregate() (a AggregateIdentity) {
	a.Name = r.text()
	a.Distinct = r.flag()
	a.Args = r.texts()
	a.Filter = r.text()
	return a
}

func (r identityReader) function() (f FunctionIdentity) {
	f.Function = windowspec.Function(r.text())
	if f.Function == windowspec.Aggregate {
		f.Aggregate = r.aggregate()
	} else {
		f.Args = r.texts()
		f.N = r.Varint()
	}
	if f.Function.Framed() {
		f.Frame.Range = r.flag()
		f.Frame.Start = r.bound()
		f.Frame.End = r.bound()
	}
	f.OrderBy = readList(r, r.sortKey)
	return f
}

func (r identityReader) bound() (bound BoundIdentity) {
	bound.Unbounded = r.flag()
	bound.Edge = r.text()
	bound.Rows = r.Varint()
	return bound
}

func (r identityReader) sortKey() (key SortKeyIdentity) {
	key.Value = r.text()
	key.Descending = r.flag()
	key.NullsFirst = r.flag()
	return key
}
