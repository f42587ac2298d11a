package plan

import (
	"bytes"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Identity is the part of a plan that gives stored state its meaning. State fits every plan with the same
// identity, whatever that plan filters or selects. Every checkpoint stores the identity it was written under.
//
// An identity holds only enums, numbers and the canonical spellings of expressions (see expr.Expr.String).
// Text for people is derived from it, and is never stored or compared.
type Identity struct {
	Unnests []UnnestIdentity
	Stages  []StageIdentity // in the order of their IDs
	// V1 means that the identity comes from a checkpoint of version 1. Its expressions are then in
	// expr.SpellingV1, and its aggregating stages have no Values.
	V1 bool
}

// UnnestIdentity identifies one UNNEST.
type UnnestIdentity struct {
	Array      string
	KeepsEmpty bool
}

// StageID names a stage in stored state, and in the spellings of later stages' expressions, as in
// window_end@2. IDs start at 1, and no change of a query that keeps its state moves them.
type StageID int

// StageIdentity identifies the state of one stage.
type StageIdentity struct {
	ID     StageID
	Kind   Kind
	Keys   []string
	Window WindowIdentity
	// Aggregates are in the order of their accumulators.
	Aggregates []AggregateIdentity
	// Functions are the window functions, in the order of their columns.
	Functions []FunctionIdentity
	// Values are the columns of a stored row, in order. A stage with no state has none.
	Values    []string
	Retention Retention
	Top       windowspec.Top // set only with RetainTop
	EmitsOnce bool           // as Stage.Once
	Stitch    StitchIdentity // set only in a Stitching stage
}

// StitchIdentity is how a Stitching stage links events. Its ids are in the stage's key.
type StitchIdentity struct {
	Stitch
	ResetWhen string
}

// Retention says which rows a stage of window functions holds. The numbers are stored.
type Retention uint8

// The retentions.
const (
	RetainNothing Retention = 0 // the stage has no window functions
	RetainFrames  Retention = 1 // the rows that a frame can still reach
	RetainAll     Retention = 2 // every row, until its window closes
	RetainTop     Retention = 3 // the rows that can still rank within the stage's Top
)

// WindowKind is the kind of a stage's window. The numbers are stored.
type WindowKind uint8

// The kinds of window.
const (
	NoWindow        WindowKind = 0
	SessionWindow   WindowKind = 1
	TumblingWindow  WindowKind = 2
	SlidingWindow   WindowKind = 3
	InstantWindow   WindowKind = 4
	InheritedWindow WindowKind = 5
)

// WindowIdentity identifies a stage's window. The fields that its Kind does not use are zero.
type WindowIdentity struct {
	Kind WindowKind

	// Size belongs to tumbling and sliding windows, and Slide to sliding windows alone.
	Size, Slide time.Duration
	// Placement belongs to tumbling and sliding windows, and to instants.
	Placement

	// Start and End are the expressions that hold an inherited window.
	Start, End string

	// A session has either a Gap or a ComputedGap, and any of the rules.
	Gap         time.Duration
	ComputedGap string
	MaxDuration time.Duration
	MaxEvents   int64
	EndWhen     string
	StartWhen   string
	SplitOn     []string
}

// AggregateIdentity identifies an aggregate, and so the layout of its accumulator.
type AggregateIdentity struct {
	Name     string
	Distinct bool
	Args     []string // none for count(*)
	Filter   string   // empty if there is no FILTER
}

// FunctionIdentity identifies a call of a window function.
type FunctionIdentity struct {
	Function windowspec.Function
	// Aggregate is set if the Function is windowspec.Aggregate. Args and N serve the other functions.
	Aggregate AggregateIdentity
	Args      []string
	N         int64
	Frame     FrameIdentity // zero unless the Function is framed
	OrderBy   []SortKeyIdentity
}

// FrameIdentity identifies a window function's frame.
type FrameIdentity struct {
	Range      bool // otherwise ROWS
	Start, End BoundIdentity
}

// BoundIdentity identifies one end of a frame. At most one field is set; the zero value is CURRENT ROW.
type BoundIdentity struct {
	Unbounded bool
	Edge      string // the expression at which a RANGE ends
	Rows      int64  // negative for PRECEDING
}

// SortKeyIdentity identifies one key of a window function's ORDER BY.
type SortKeyIdentity struct {
	Value                  string
	Descending, NullsFirst bool
}

// Identity returns what the plan's state depends on.
func (p *Plan) Identity() Identity {
	var identity Identity
	for _, unnest := range p.Unnests {
		identity.Unnests = append(identity.Unnests, unnest.identity())
	}
	for i := range p.Stages {
		identity.Stages = append(identity.Stages, p.Stages[i].identity(StageID(i+1)))
	}
	return identity
}

// Equal reports whether two identities are the same, and are spelt by the rules of the same version.
// Use Plan.Compare to learn whether stored state fits a plan.
func (id Identity) Equal(other Identity) bool {
	return id.V1 == other.V1 && bytes.Equal(id.Append(nil), other.Append(nil))
}

// Spells reports whether a spelling that was stored under this identity stands for the current spelling.
func (id Identity) Spells(stored, current string) bool {
	if id.V1 {
		return spellsV1(stored, current)
	}
	return stored == current
}

// stitches reports whether the first stage is Stitching.
func (id Identity) stitches() bool { return len(id.Stages) > 0 && id.Stages[0].Kind == Stitching }

// storesWholeRows reports whether the stage's Values are the rows that it passes on, and not merely what its
// aggregates read.
func (s StageIdentity) storesWholeRows() bool {
	return s.Kind == Analyzing || s.Kind == Stitching || (s.Kind == Passing && len(s.Keys) > 0)
}

func (s StageIdentity) isRunning() bool { return s.Kind == Aggregating && s.Window.Kind == NoWindow }

func (u Unnest) identity() UnnestIdentity {
	return UnnestIdentity{Array: u.Array.String(), KeepsEmpty: u.KeepsEmpty}
}

func (s *Stage) identity(id StageID) StageIdentity {
	identity := StageIdentity{
		ID:        id,
		Kind:      s.Kind,
		Keys:      spellAll(s.Keys),
		Window:    s.windowIdentity(),
		Retention: s.retention(),
		EmitsOnce: s.Once,
	}
	for _, spec := range s.Aggregates {
		identity.Aggregates = append(identity.Aggregates, identifyAggregate(spec))
	}
	for _, order := range s.Over.Orders {
		for _, call := range order.Calls {
			identity.Functions = append(identity.Functions, identifyFunction(call, order))
		}
	}
	if identity.Retention == RetainTop {
		identity.Top = s.Over.Top
	}
	if s.Kind == Stitching {
		identity.Stitch = StitchIdentity{Stitch: s.Stitch, ResetWhen: s.Values[ResetValue].String()}
	}

	// A projection with no key stores and shuffles no rows, so its columns are free to change.
	stateless := s.Kind == Passing && len(s.Keys) == 0
	if !stateless {
		identity.Values = s.ValueNames()
	}
	return identity
}

func (s *Stage) retention() Retention {
	switch {
	case s.Kind != Analyzing:
		return RetainNothing
	case s.Over.Top.Limit > 0:
		return RetainTop
	case s.Over.Whole:
		return RetainAll
	}
	return RetainFrames
}

func (s *Stage) windowIdentity() WindowIdentity {
	placement := s.placement()
	switch fixed := s.Fixed; {
	case s.Session.IsSet():
		return identifySession(s.Session)
	case !fixed.IsSet():
		return WindowIdentity{Kind: NoWindow}
	case fixed.Start != nil:
		return WindowIdentity{Kind: InheritedWindow, Start: fixed.Start.String(), End: fixed.End.String()}
	case fixed.IsInstant():
		return WindowIdentity{Kind: InstantWindow, Placement: placement}
	case fixed.Slides():
		return WindowIdentity{Kind: SlidingWindow, Size: fixed.Width, Slide: fixed.Slide, Placement: placement}
	default:
		return WindowIdentity{Kind: TumblingWindow, Size: fixed.Width, Placement: placement}
	}
}

func identifySession(session windowspec.Session) WindowIdentity {
	return WindowIdentity{
		Kind:        SessionWindow,
		Gap:         session.Gap,
		ComputedGap: spellOptional(session.ComputedGap),
		MaxDuration: session.MaxDuration,
		MaxEvents:   session.MaxEvents,
		EndWhen:     spellOptional(session.EndWhen),
		StartWhen:   spellOptional(session.StartWhen),
		SplitOn:     spellAll(session.SplitOn),
	}
}

func identifyAggregate(spec aggregate.Spec) AggregateIdentity {
	return AggregateIdentity{
		Name:     spec.Name,
		Distinct: spec.Distinct,
		Args:     spec.Spellings(),
		Filter:   spellOptional(spec.Filter),
	}
}

func identifyFunction(call *windowspec.Call, order *windowspec.Order) FunctionIdentity {
	identity := FunctionIdentity{Function: call.Function}
	if call.Function == windowspec.Aggregate {
		identity.Aggregate = identifyAggregate(call.Spec())
	} else {
		identity.Args = spellAll(call.Args)
		identity.N = call.N
	}
	if call.Function.Framed() {
		identity.Frame = FrameIdentity{
			Range: call.Frame.Range,
			Start: identifyBound(call.Frame.Start),
			End:   identifyBound(call.Frame.End),
		}
	}
	for _, key := range order.Keys {
		identity.OrderBy = append(identity.OrderBy, SortKeyIdentity{
			Value:      key.Value.String(),
			Descending: key.Descending,
			NullsFirst: key.NullsFirst,
		})
	}
	return identity
}

func identifyBound(bound windowspec.Bound) BoundIdentity {
	switch {
	case bound.Unbounded:
		return BoundIdentity{Unbounded: true}
	case bound.Edge != nil:
		return BoundIdentity{Edge: bound.Edge.String()}
	}
	return BoundIdentity{Rows: bound.Rows}
}

// EventIDText returns the canonical spelling of DEDUP_BY. It is no part of the Identity, since DEDUP_BY may
// change: checkpoints store it beside the remembered ids, and it names a column of the shuffle.
func (s *Stage) EventIDText() string { return strings.Join(spellAll(s.EventID), ", ") }

// WindowValues returns the inputs among the stage's Values that its window reads.
func (s *Stage) WindowValues() []*expr.Expr {
	all := []*expr.Expr{s.Session.ComputedGap, s.Session.EndWhen, s.Session.StartWhen}
	all = append(all, s.Session.SplitOn...)
	all = append(all, s.Fixed.At, s.Fixed.Start, s.Fixed.End)
	return slices.DeleteFunc(all, func(e *expr.Expr) bool { return e == nil })
}

func spellAll(exprs []*expr.Expr) []string {
	var spellings []string
	for _, e := range exprs {
		spellings = append(spellings, e.String())
	}
	return spellings
}

// spellOptional returns the spelling of an expression, or the empty string for nil.
func spellOptional(e *expr.Expr) string {
	if e == nil {
		return ""
	}
	return e.String()
}

// inStoredOrder sorts the values or the calls of a stage whose rows are stored by column number. It goes by
// the spellings of version 1 first, so that every version of the checkpoint has the same order.
func inStoredOrder[T comparable](items iter.Seq[T], spell func(T) string) []T {
	sorted := slices.Collect(items)
	sortKeys := map[T]string{}
	for _, item := range sorted {
		spelling := spell(item)
		sortKeys[item] = expr.SpellingV1(spelling) + "\x00" + spelling
	}
	slices.SortFunc(sorted, func(x, y T) int { return strings.Compare(sortKeys[x], sortKeys[y]) })
	return sorted
}

// keysInStoredOrder is inStoredOrder for the keys of a map, which are spellings.
func keysInStoredOrder[T any](bySpelling map[string]T) []string {
	return inStoredOrder(maps.Keys(bySpelling), func(spelling string) string { return spelling })
}
