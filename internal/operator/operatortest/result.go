package operatortest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/groupkey"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Result is one row of an operator's Output. Its times are in microseconds.
type Result struct {
	Key        string
	Start, End int64
	Number     int64
	Reason     string
	Time       int64 // the time that a later stage would give the row
	// Values has the aggregates or the window functions in the stage's order, or else
	// the values of a row that was passed on. They are JSON, and NULL is null.
	Values []string
	Pane   operator.Pane
	Fails  bool // whether the row fails HAVING
}

// readResult reads one row of an Output.
func readResult(stage *plan.Stage, out *operator.Output, row int) Result {
	r := readWindow(stage, out, row)
	firstValue := plan.FirstKeyColumn + len(stage.Keys)
	if stage.Kind != plan.Aggregating {
		r.Time = out.Results[plan.TimeColumn].Bits(row)
		firstValue = plan.FirstValueColumn
	}
	if stage.Kind == plan.Analyzing {
		firstValue += len(stage.Values)
	}
	if stage.Kind == plan.Stitching {
		firstValue += plan.FirstCarriedValue
	}

	for i := firstValue; i < len(out.Results); i++ {
		v := out.Results[i].MarkedAt(row)
		text := string(v.AppendJSON(nil))
		if v.Marks&value.Capped != 0 {
			text += "(capped)"
		}
		r.Values = append(r.Values, text)
	}
	if len(out.Panes) > 0 {
		r.Pane = out.Panes[row]
		r.Pane.Voids = slices.Clone(r.Pane.Voids)
	}
	return r
}

// readWindow reads the key and the window of one row of an Output.
func readWindow(stage *plan.Stage, out *operator.Output, row int) Result {
	if stage.Kind == plan.Passing {
		return Result{}
	}
	key := &out.Results[plan.EncodedKeyColumn]
	if stage.Kind == plan.Stitching {
		return Result{Key: strings.Clone(key.Text(row))}
	}
	end := out.Results[plan.EndColumn].Bits(row)
	return Result{
		Key:    string(groupkey.Layout(len(stage.Keys)).AppendText(nil, key.Text(row))),
		Start:  out.Results[plan.StartColumn].Bits(row),
		End:    end,
		Number: key.Bits(row),
		Reason: strings.Clone(out.Results[plan.ReasonColumn].Text(row)),
		Time:   end - 1,
	}
}

// describeWindow gives the key and, if the stage has windows, the window.
func (r Result) describeWindow(stage *plan.Stage) string {
	text := r.Key
	if stage.HasWindow() {
		text += fmt.Sprintf(" [%s, %s)", formatTime(r.Start), formatTime(r.End))
	}
	if r.Number > 0 {
		text += fmt.Sprintf(" number %d", r.Number)
	}
	return text
}

// describe returns a script's line for the result.
func (r Result) describe(stage *plan.Stage) string {
	text := r.describeWindow(stage)
	if stage.Kind != plan.Aggregating {
		text += " at " + formatTime(r.Time)
	} else if r.Reason != "" {
		text += " by " + r.Reason
	}
	if r.Pane.Erased {
		text += ": erased"
	} else {
		text += ": " + strings.Join(r.Values, " ")
	}

	if r.Pane.Timing != "" {
		text += fmt.Sprintf(", %s pane %d", r.Pane.Timing, r.Pane.Index)
	}
	for _, void := range r.Pane.Voids {
		text += ", voids " + formatTime(void.Start)
		if int64(void.Number) != r.Number {
			text += fmt.Sprintf(" number %d", void.Number)
		}
	}
	if r.Fails {
		text += ", fails HAVING"
	}
	return strings.TrimSpace(text)
}
