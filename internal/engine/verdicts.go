package engine

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
)

// verdicts holds the outcome of each row of a batch.
type verdicts struct {
	outcomes   []Outcome
	rejections []format.Rejection // by row; set where the outcome is Bad or Late
}

func (v *verdicts) reset(rows int, unread []format.Unread) {
	v.outcomes = slices.Grow(v.outcomes[:0], rows)[:rows]
	v.rejections = slices.Grow(v.rejections[:0], rows)[:rows]
	clear(v.outcomes)
	for _, u := range unread {
		if u.Reason == "" {
			v.outcomes[u.Row] = Skipped
		} else {
			v.reject(u.Row, u.Reason, u.Detail)
		}
	}
}

func (v *verdicts) reject(row int, reason format.Reason, detail string) {
	v.outcomes[row], v.rejections[row] = Bad, format.Rejection{Reason: reason, Detail: detail}
	if reason.IsLate() {
		v.outcomes[row] = Late
	}
}

// limit returns how many rows the policy lets through, and why no more.
func (v *verdicts) limit(policy BadData) (int, *format.Rejection) {
	if policy == Fail {
		if row := slices.Index(v.outcomes, Bad); row >= 0 {
			return row, new(v.rejections[row])
		}
	}
	return len(v.outcomes), nil
}

// report counts the first so many rows, and passes on those that were rejected.
func (v *verdicts) report(rows int, reject func(row int, why format.Rejection)) (counts Counts) {
	for row, outcome := range v.outcomes[:rows] {
		if counts[outcome]++; outcome == Bad || outcome == Late {
			reject(row, v.rejections[row])
		}
	}
	return counts
}
