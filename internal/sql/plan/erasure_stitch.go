package plan

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// The parts of a subject, in a plan that stitches. They are several names for one person, and a request has the
// PersonPart and exactly one of the others.
const (
	// PersonPart is expr.UserPrefix and the user's id, or else expr.DevicePrefix and the device's id.
	PersonPart = iota
	UserPart
	// DevicePart is named only by a request that has no user.
	DevicePart
	stitchedParts
)

// stitchedSubject is the subject of a plan that stitches.
type stitchedSubject struct {
	// parts compute a request's subject. They are lowered only if the plan has ForgetWhen.
	parts [stitchedParts]*expr.Expr
	// holders has, for each part, the columns in which a later stage may have that part. The best comes first.
	holders [stitchedParts][]*expr.Expr
}

func newStitchedSubject(bound *stitching) *stitchedSubject {
	user := expr.KnownID(bound.user)
	device := expr.KnownID(bound.device)

	subject := &stitchedSubject{}
	subject.parts[PersonPart] = expr.FirstPerson(expr.UserPrefix, user, expr.DevicePrefix, device)
	subject.parts[UserPart] = user
	subject.parts[DevicePart] = mustCall("CASE", mustCall("IS NULL", user), device)
	subject.holders[PersonPart] = []*expr.Expr{bound.person}
	subject.holders[UserPart] = []*expr.Expr{bound.personUser, bound.user}
	subject.holders[DevicePart] = []*expr.Expr{bound.device}
	return subject
}

// places returns the places of the parts in a stage. The key of the Stitching stage is the person of a device, and that
// stage must look for a user among all its keys.
func (s *stitchedSubject) places(stage *Stage) SubjectPlaces {
	places := SubjectPlaces{
		InKeys:          s.indexesIn(stage.Keys),
		InValues:        s.indexesIn(stage.erasableValues()),
		areAlternatives: true,
	}
	if stage.Kind == Stitching {
		places.InKeys[PersonPart] = 0
	}
	for key := range stage.Keys {
		places.OfKeys = append(places.OfKeys, slices.Index(places.InKeys, key))
	}
	return places
}

// indexesIn returns, for each part, the index in a list of its best holder there, or -1.
func (s *stitchedSubject) indexesIn(list []*expr.Expr) []int {
	indexes := slices.Repeat([]int{-1}, stitchedParts)
	for part, holders := range s.holders {
		for _, index := range slices.Backward(indexesIn(list, holders)) {
			if index >= 0 {
				indexes[part] = index
			}
		}
	}
	return indexes
}

// describeErasure is Plan.describeErasure for a plan that stitches.
func (s *stitchedSubject) describeErasure(stage *Stage) (effect string, keepsKey bool) {
	ofUser, keepsUser := s.describeErasureOf(stage, UserPart)
	ofDevice, keepsDevice := s.describeErasureOf(stage, DevicePart)
	if ofUser == ofDevice {
		return ofUser, keepsUser
	}
	return "for a user, " + ofUser + "; for a device, " + ofDevice, keepsUser || keepsDevice
}

// describeErasureOf says what a later stage does with the requests that name a part.
func (s *stitchedSubject) describeErasureOf(stage *Stage, part int) (effect string, keepsKey bool) {
	places := s.places(stage)
	deciding := places.Deciding([]int{PersonPart, part})[0]

	var reach erasureReach
	switch {
	case places.InKeys[deciding] >= 0:
		reach.inKeys = []*expr.Expr{stage.Keys[places.InKeys[deciding]]}
	case places.InValues[deciding] >= 0:
		reach.inRows = []*expr.Expr{stage.Values[places.InValues[deciding]]}
	default:
		holders := slices.Concat(s.holders[PersonPart], s.holders[part])
		reach.kept = slices.DeleteFunc(holders, func(holder *expr.Expr) bool { return !stage.takes(holder) })
	}
	return reach.describe(stage, "")
}
