package plan

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// A Stitching stage is always the first. Its one key is expr.DevicePrefix and the device's id, or for an event with no
// device, expr.UserPrefix and the user's id. So the key is NULL only if the event has neither, and it is also the
// person of an anonymous event that has no link.

// Stitch is how far a Stitching stage links events. Both bounds are inclusive, and either may be zero.
type Stitch struct {
	// Lookback is how much later than an anonymous event its user may be identified.
	Lookback time.Duration
	// Remember is how much earlier than an anonymous event its user may have been identified.
	Remember time.Duration
}

// The Values of a Stitching stage. The operator reads the first three, and passes the others on.
const (
	// UserValue is the event's user id as it came, or NULL if that is blank or a placeholder.
	UserValue = iota
	// ResetValue is TRUE for an event that no link crosses, and otherwise FALSE.
	ResetValue
	// KeepValue is FALSE for an event that identifies and resets like any other but gives no row, and otherwise TRUE.
	KeepValue
	FirstCarriedValue
)

// stitchValueNames are the names under which the Values before FirstCarriedValue are stored. They do not follow the
// expressions, so that a stored row keeps its meaning when reset_when or WHERE changes. No expression is spelled so.
var stitchValueNames = [FirstCarriedValue]string{"STITCH user", "STITCH reset", "STITCH keep"}

// ValueNames returns the names under which checkpoints and shuffles store the stage's Values.
func (s *Stage) ValueNames() []string {
	names := spellAll(s.Values)
	if s.Kind == Stitching {
		copy(names, stitchValueNames[:])
	}
	return names
}

// PersonColumn returns the index of person among the results of a Stitching stage.
func (s *Stage) PersonColumn() int { return FirstValueColumn + len(s.Values) }

// PersonUserColumn returns the index of person_user among the results of a Stitching stage.
func (s *Stage) PersonUserColumn() int { return s.PersonColumn() + 1 }

// Stitches reports whether the first stage is Stitching.
func (p *Plan) Stitches() bool { return p.Stages[0].Kind == Stitching }

// stitchKey returns the key of a Stitching stage, given ids that are NULL where they are placeholders.
func stitchKey(device, user *expr.Expr) *expr.Expr {
	return expr.FirstPerson(expr.DevicePrefix, device, expr.UserPrefix, user)
}
