package plan

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// Version 1 of the checkpoint stored an identity as lines of English. This file writes those lines, and
// identity_v1_parse.go reads them. Both are FROZEN: the phrases are stored bytes, and must never follow a
// change of the text in explain.go.

// A line is a stage's prefix, one of these labels, and the part that the label announces.
const (
	v1Stage     = "stage " // and the number, from the second stage on
	v1Unnest    = "unnest "
	v1Key       = "key "
	v1Window    = "window "
	v1Aggregate = "aggregate "
	v1Function  = "function "
	v1Rows      = "rows of "
	v1Holding   = "holding "
	v1Once      = "emitting once"
	v1Running   = "running aggregates"
	v1Stitch    = "stitch " // only in a Signature, since no checkpoint of version 1 has such a stage
)

// These phrases occur within lines.
const (
	v1Separator  = ", "
	v1None       = "(none)"
	v1KeepsEmpty = ", or NULL if it is empty"

	v1HoldsFrames = "the rows that frames reach"
	v1HoldsAll    = "every row until its window closes"
	v1HoldsTop    = "the candidates for the top "
	v1TopBy       = " by "

	v1Session     = "SessionWindow"
	v1Tumbling    = "TumblingWindow"
	v1Sliding     = "SlidingWindow"
	v1Instant     = "InstantWindow"
	v1Inherited   = "InheritedWindow"
	v1Size        = "size: "
	v1Slide       = "slide: "
	v1MaxDuration = "max_duration => "
	v1MaxEvents   = "max_events => "
	v1EndWhen     = "end_when => "
	v1StartWhen   = "start_when => "
	v1SplitOn     = "split_on => "

	v1Distinct = "DISTINCT "
	v1AllRows  = "*"
	v1Filter   = " FILTER (WHERE "

	v1RowsFrame  = " ROWS BETWEEN "
	v1RangeFrame = " RANGE BETWEEN "
	v1And        = " AND "
	v1Unbounded  = "UNBOUNDED"
	v1Preceding  = " PRECEDING"
	v1Following  = " FOLLOWING"
	v1CurrentRow = "CURRENT ROW"
	v1OrderBy    = " ORDER BY "
	v1Descending = " DESC"
	v1NullsFirst = " NULLS FIRST"
)

// v1Units are the units of a duration, in the order in which they are written.
var v1Units = []struct {
	name   string
	length time.Duration
}{
	{"d", 24 * time.Hour},
	{"h", time.Hour},
	{"m", time.Minute},
	{"s", time.Second},
	{"ms", time.Millisecond},
	{"us", time.Microsecond},
}

// Signature returns the identity as the lines of version 1. The members of a consumer group name themselves
// and their balancer after a digest of it, so replicas of different releases can share a group only as long
// as it does not change.
func (id Identity) Signature() []string {
	var lines []string
	for _, unnest := range id.Unnests {
		lines = append(lines, v1Unnest+formatV1Unnest(unnest))
	}
	for i, stage := range id.Stages {
		prefix := ""
		if stage.ID > 1 {
			prefix = fmt.Sprintf("%s%d ", v1Stage, stage.ID)
		}
		for _, line := range formatV1Stage(stage, i+1 == len(id.Stages)) {
			lines = append(lines, prefix+line)
		}
	}
	return lines
}

func formatV1Unnest(unnest UnnestIdentity) string {
	if unnest.KeepsEmpty {
		return unnest.Array + v1KeepsEmpty
	}
	return unnest.Array
}

func formatV1Stage(stage StageIdentity, isLast bool) []string {
	lines := []string{v1Key + formatV1List(stage.Keys), v1Window + formatV1Window(stage.Window)}
	for _, a := range stage.Aggregates {
		lines = append(lines, v1Aggregate+formatV1Aggregate(a))
	}
	for _, f := range stage.Functions {
		lines = append(lines, v1Function+formatV1Function(f))
	}
	if stage.storesWholeRows() {
		lines = append(lines, v1Rows+formatV1List(stage.Values))
	}

	switch stage.Retention {
	case RetainFrames:
		lines = append(lines, v1Holding+v1HoldsFrames)
	case RetainAll:
		lines = append(lines, v1Holding+v1HoldsAll)
	case RetainTop:
		lines = append(lines, fmt.Sprintf("%s%s%d%s%s", v1Holding, v1HoldsTop, stage.Top.Limit, v1TopBy, stage.Top.By))
	}

	if stage.EmitsOnce && isLast {
		lines = append(lines, v1Once)
	}
	if stage.isRunning() {
		lines = append(lines, v1Running)
	}
	if stage.Kind == Stitching {
		lookback := stage.Stitch.Lookback.Microseconds()
		remember := stage.Stitch.Remember.Microseconds()
		lines = append(lines, fmt.Sprintf("%s%d %d %s", v1Stitch, lookback, remember, stage.Stitch.ResetWhen))
	}
	return lines
}

func formatV1List(spellings []string) string {
	if len(spellings) == 0 {
		return v1None
	}
	return strings.Join(spellings, v1Separator)
}

func formatV1Call(name string, args ...string) string {
	return name + "(" + strings.Join(args, v1Separator) + ")"
}

func formatV1Duration(d time.Duration) string {
	var text strings.Builder
	for _, unit := range v1Units {
		if d >= unit.length {
			fmt.Fprintf(&text, "%d%s", d/unit.length, unit.name)
			d %= unit.length
		}
	}
	return text.String()
}

func formatV1Window(w WindowIdentity) string {
	if w.isPlaced() { // version 1 had no such window, so the text must match none of its own
		var encoded identityWriter
		encoded.window(w)
		return hex.EncodeToString(encoded.buffer)
	}
	switch w.Kind {
	case SessionWindow:
		return formatV1Session(w)
	case TumblingWindow:
		return formatV1Call(v1Tumbling, formatV1Duration(w.Size))
	case SlidingWindow:
		return formatV1Call(v1Sliding, v1Size+formatV1Duration(w.Size), v1Slide+formatV1Duration(w.Slide))
	case InstantWindow:
		return v1Instant
	case InheritedWindow:
		return formatV1Call(v1Inherited, w.Start, w.End)
	}
	return v1None
}

func formatV1Session(w WindowIdentity) string {
	args := []string{w.ComputedGap}
	if w.ComputedGap == "" {
		args[0] = formatV1Duration(w.Gap)
	}
	if w.MaxDuration > 0 {
		args = append(args, v1MaxDuration+formatV1Duration(w.MaxDuration))
	}
	if w.MaxEvents > 0 {
		args = append(args, v1MaxEvents+strconv.FormatInt(w.MaxEvents, 10))
	}
	if w.EndWhen != "" {
		args = append(args, v1EndWhen+w.EndWhen)
	}
	if w.StartWhen != "" {
		args = append(args, v1StartWhen+w.StartWhen)
	}
	if len(w.SplitOn) > 0 {
		args = append(args, formatV1Call(v1SplitOn, w.SplitOn...))
	}
	return formatV1Call(v1Session, args...)
}

func formatV1Aggregate(a AggregateIdentity) string {
	args := strings.Join(a.Args, v1Separator)
	if len(a.Args) == 0 {
		args = v1AllRows
	}
	if a.Distinct {
		args = v1Distinct + args
	}

	text := formatV1Call(a.Name, args)
	if a.Filter != "" {
		text += v1Filter + a.Filter + ")"
	}
	return text
}

func formatV1Function(f FunctionIdentity) string {
	var text string
	if f.Function == windowspec.Aggregate {
		text = formatV1Aggregate(f.Aggregate)
	} else {
		args := slices.Clone(f.Args)
		if f.N != 0 {
			args = slices.Insert(args, min(1, len(args)), strconv.FormatInt(f.N, 10))
		}
		text = formatV1Call(string(f.Function), args...)
	}
	if f.Function.Framed() {
		text += formatV1Frame(f.Frame)
	}

	var keys []string
	for _, key := range f.OrderBy {
		keys = append(keys, formatV1SortKey(key))
	}
	return text + v1OrderBy + strings.Join(keys, v1Separator)
}

func formatV1Frame(frame FrameIdentity) string {
	unit := v1RowsFrame
	if frame.Range {
		unit = v1RangeFrame
	}
	return unit + formatV1Bound(frame.Start, v1Preceding) + v1And + formatV1Bound(frame.End, v1Following)
}

// formatV1Bound takes the direction in which the bound lies if it is unbounded.
func formatV1Bound(bound BoundIdentity, direction string) string {
	switch {
	case bound.Unbounded:
		return v1Unbounded + direction
	case bound.Edge != "":
		return bound.Edge
	case bound.Rows < 0:
		return strconv.FormatInt(-bound.Rows, 10) + v1Preceding
	case bound.Rows > 0:
		return strconv.FormatInt(bound.Rows, 10) + v1Following
	}
	return v1CurrentRow
}

func formatV1SortKey(key SortKeyIdentity) string {
	text := key.Value
	if key.Descending {
		text += v1Descending
	}
	if key.NullsFirst {
		text += v1NullsFirst
	}
	return text
}

// spellsV1 reports whether version 1 could have stored the text for what has the current spelling.
func spellsV1(stored, current string) bool {
	return stored == current || expr.WasSpelt(current, stored)
}

// upgradeV1 turns an identity of version 1 into a current identity. Version 1 spelt some different expressions
// alike, so only the plan can say what a spelling meant: each part that version 1 would have written for a
// part of the plan becomes that part. The values of aggregating stages stay in the spelling of version 1.
func (p *Plan) upgradeV1(stored Identity) Identity {
	own := p.Identity()
	upgraded := Identity{
		Unnests: upgradeV1Parts(stored.Unnests, own.Unnests, formatV1Unnest),
		Stages:  slices.Clone(stored.Stages),
	}
	for i := range min(len(stored.Stages), len(own.Stages)) {
		stage := &upgraded.Stages[i]
		current := own.Stages[i]
		stage.Keys = upgradeV1Part(stage.Keys, current.Keys, formatV1List)
		stage.Window = upgradeV1Part(stage.Window, current.Window, formatV1Window)
		stage.Aggregates = upgradeV1Parts(stage.Aggregates, current.Aggregates, formatV1Aggregate)
		stage.Functions = upgradeV1Parts(stage.Functions, current.Functions, formatV1Function)
		if stage.Kind == Aggregating {
			stage.Values = p.Stages[i].valuesV1(stored.Stages[i], stage.Aggregates)
		} else {
			stage.Values = upgradeV1Part(stage.Values, current.Values, formatV1List)
		}
	}
	return upgraded
}

// upgradeV1Part returns the current part if the stored part spells it, and otherwise the stored part.
func upgradeV1Part[T any](stored, current T, format func(T) string) T {
	if spellsV1(format(stored), format(current)) {
		return current
	}
	return stored
}

// upgradeV1Parts is upgradeV1Part for lists in any order. A current part is matched once at most, and
// parts with the very same text are matched first.
func upgradeV1Parts[T any](stored, current []T, format func(T) string) []T {
	upgraded := slices.Clone(stored)
	matched := make([]bool, len(stored))
	unmatched := slices.Clone(current)
	matchBy := func(spells func(stored, current string) bool) {
		for i, part := range stored {
			if matched[i] {
				continue
			}
			text := format(part)
			found := slices.IndexFunc(unmatched, func(candidate T) bool { return spells(text, format(candidate)) })
			if found >= 0 {
				upgraded[i] = unmatched[found]
				matched[i] = true
				unmatched = slices.Delete(unmatched, found, found+1)
			}
		}
	}
	matchBy(func(stored, current string) bool { return stored == current })
	matchBy(spellsV1)
	return upgraded
}

// valuesV1 lists the columns of a waiting row of an aggregating stage, which version 1 did not store: each
// distinct argument that is not constant, each filter, and then what the window reads. upgraded has the current
// form of each stored aggregate.
func (s *Stage) valuesV1(stored StageIdentity, upgraded []AggregateIdentity) []string {
	var values []string
	listed := map[string]bool{"": true}
	add := func(spellings ...string) {
		for _, spelling := range spellings {
			if !listed[spelling] {
				listed[spelling] = true
				values = append(values, spelling)
			}
		}
	}

	for i, a := range stored.Aggregates {
		for position, arg := range a.Args {
			if !s.wasConstantV1(arg, upgraded[i], position) {
				add(arg)
			}
		}
		add(a.Filter)
	}

	w := stored.Window
	add(w.ComputedGap, w.EndWhen, w.StartWhen)
	add(w.SplitOn...)
	add(w.Start, w.End)
	return values
}

// wasConstantV1 reports whether an argument of a stored aggregate was a constant. Version 1 spelt a field named
// true as the constant, so the stage's own aggregate decides, if it has kept that aggregate.
func (s *Stage) wasConstantV1(arg string, upgraded AggregateIdentity, position int) bool {
	for _, spec := range s.Aggregates {
		if position < len(spec.Args) && identifyAggregate(spec).equal(upgraded) {
			_, constant := spec.Args[position].Value()
			return constant
		}
	}
	return expr.SpellsConstant(arg)
}
