package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/sql/aggregate"
	"github.com/sessionizer/sessionizer/internal/sql/windowspec"
)

// This file describes identities to people, in the spellings that stored state has.

// describeDifference lists the parts that only one of two different identities has.
func describeDifference(stored, own Identity) string {
	var changes []string
	listMissing := func(owner string, parts, others []string) {
		for _, part := range parts {
			if !slices.Contains(others, part) {
				changes = append(changes, owner+" has "+part)
			}
		}
	}
	listMissing("the state", stored.describeParts(), own.describeParts())
	listMissing("the query", own.describeParts(), stored.describeParts())

	if len(changes) == 0 {
		return "the state has the query's parts in another arrangement"
	}
	return strings.Join(changes, "; ")
}

// describeParts returns a phrase for each part of the identity.
func (id Identity) describeParts() []string {
	var parts []string
	for _, unnest := range id.Unnests {
		parts = append(parts, "unnest "+unnest.String())
	}
	for i, stage := range id.Stages {
		prefix := ""
		if i > 0 {
			prefix = fmt.Sprintf("stage %d ", stage.ID)
		}
		for _, part := range stage.describeParts(i+1 == len(id.Stages)) {
			parts = append(parts, prefix+part)
		}
	}
	return parts
}

func (s StageIdentity) describeParts(isLast bool) []string {
	if s.Kind == Stitching {
		return s.describeStitching()
	}

	parts := []string{"key " + describeList(s.Keys), "window " + s.Window.String()}
	for _, a := range s.Aggregates {
		parts = append(parts, "aggregate "+a.String())
	}
	for _, function := range s.Functions {
		parts = append(parts, "function "+function.String())
	}
	if s.storesWholeRows() {
		parts = append(parts, "rows of "+describeList(s.Values))
	}
	if s.Retention != RetainNothing {
		parts = append(parts, "holding "+s.describeRetention())
	}
	if s.EmitsOnce && isLast { // an earlier stage has no choice
		parts = append(parts, "emitting once")
	}
	if s.isRunning() {
		parts = append(parts, "running aggregates")
	}
	return parts
}

func (s StageIdentity) describeStitching() []string {
	parts := []string{"key " + describeList(s.Keys), "STITCH with " + s.Stitch.String()}
	for _, name := range s.Values {
		if !slices.Contains(stitchValueNames[:], name) {
			parts = append(parts, "STITCH carrying "+name)
		}
	}
	return parts
}

// String describes the arguments to a person.
func (s StitchIdentity) String() string {
	text := "lookback => " + timetext.FormatDuration(s.Lookback)
	text += ", remember => " + timetext.FormatDuration(s.Remember)
	if s.ResetWhen != "false" {
		text += ", reset_when => " + s.ResetWhen
	}
	return text
}

func (s StageIdentity) describeRetention() string {
	switch s.Retention {
	case RetainTop:
		return fmt.Sprintf("the candidates for the top %d by %s", s.Top.Limit, s.Top.By)
	case RetainAll:
		return "every row until its window closes"
	}
	return "the rows that frames reach"
}

// String describes the UNNEST to a person.
func (u UnnestIdentity) String() string {
	if u.KeepsEmpty {
		return u.Array + ", or NULL if it is empty"
	}
	return u.Array
}

// String describes the window to a person.
func (w WindowIdentity) String() string {
	switch w.Kind {
	case SessionWindow:
		return "SessionWindow(" + describeList(w.describeSession()) + ")"
	case TumblingWindow, SlidingWindow, InstantWindow:
		return w.describeFixed()
	case InheritedWindow:
		return "InheritedWindow(" + w.Start + ", " + w.End + ")"
	}
	return describeList(nil)
}

// describeSession returns a session's gap, and then its rules.
func (w WindowIdentity) describeSession() []string {
	parts := []string{w.ComputedGap}
	if w.ComputedGap == "" {
		parts[0] = timetext.FormatDuration(w.Gap)
	}
	addRule := func(rule windowspec.CloseReason, setting string) {
		parts = append(parts, string(rule)+" => "+setting)
	}
	if w.MaxDuration > 0 {
		addRule(windowspec.MaxDuration, timetext.FormatDuration(w.MaxDuration))
	}
	if w.MaxEvents > 0 {
		addRule(windowspec.MaxEvents, strconv.FormatInt(w.MaxEvents, 10))
	}
	if w.EndWhen != "" {
		addRule(windowspec.EndWhen, w.EndWhen)
	}
	if w.StartWhen != "" {
		addRule(windowspec.StartWhen, w.StartWhen)
	}
	if len(w.SplitOn) > 0 {
		addRule(windowspec.SplitOn, "("+describeList(w.SplitOn)+")")
	}
	return parts
}

// String describes the aggregate to a person.
func (a AggregateIdentity) String() string {
	args := "*"
	if len(a.Args) > 0 {
		args = aggregate.JoinSpellings(a.Args)
	}
	if a.Distinct {
		args = "DISTINCT " + args
	}

	text := a.Name + "(" + args + ")"
	if a.Filter != "" {
		text += " FILTER (WHERE " + a.Filter + ")"
	}
	return text
}

// String describes the call to a person.
func (f FunctionIdentity) String() string {
	text := f.describeCall()
	if f.Function.Framed() {
		text += " " + f.Frame.String()
	}
	return text + " ORDER BY " + describeAll(f.OrderBy)
}

func (f FunctionIdentity) describeCall() string {
	if f.Function == windowspec.Aggregate {
		return f.Aggregate.String()
	}
	args := slices.Clone(f.Args)
	if f.N != 0 {
		args = slices.Insert(args, min(1, len(args)), strconv.FormatInt(f.N, 10))
	}
	return string(f.Function) + "(" + strings.Join(args, ", ") + ")"
}

// String describes the frame to a person.
func (f FrameIdentity) String() string {
	unit := "ROWS"
	if f.Range {
		unit = "RANGE"
	}
	return unit + " BETWEEN " + f.Start.describe("PRECEDING") + " AND " + f.End.describe("FOLLOWING")
}

// describe takes the direction in which the bound lies if it is unbounded.
func (b BoundIdentity) describe(direction string) string {
	switch {
	case b.Unbounded:
		return "UNBOUNDED " + direction
	case b.Edge != "":
		return b.Edge
	case b.Rows < 0:
		return fmt.Sprint(-b.Rows, " PRECEDING")
	case b.Rows > 0:
		return fmt.Sprint(b.Rows, " FOLLOWING")
	}
	return "CURRENT ROW"
}

// String describes the key to a person.
func (k SortKeyIdentity) String() string {
	text := k.Value
	if k.Descending {
		text += " DESC"
	}
	if k.NullsFirst {
		text += " NULLS FIRST"
	}
	return text
}

func describeAll[T fmt.Stringer](parts []T) string {
	var texts []string
	for _, part := range parts {
		texts = append(texts, part.String())
	}
	return describeList(texts)
}

func describeList(texts []string) string {
	if len(texts) == 0 {
		return "(none)"
	}
	return strings.Join(texts, ", ")
}
