package resume

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/config"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// checkQuery returns nil if the query fits the stored state, or the user has accepted each way in which it does not.
func (p Policy) checkQuery(difference plan.Difference, stored plan.Identity) error {
	switch {
	case difference.Resized:
		return refuseResize(difference.Text, stored)
	case !difference.Migratable:
		return refuseQuery(difference.Text, stored)
	}

	var changes []config.Change
	if difference.Aggregates {
		changes = append(changes, config.ChangedAggregates)
	}
	if difference.Sessions || difference.Stitch {
		changes = append(changes, config.ChangedWindow)
	}

	description := fmt.Sprintf("the query no longer fits the stored state: %s. %s", difference.Text, OwnGroupAdvice)
	if slices.ContainsFunc(changes, func(change config.Change) bool { return !p.Pipeline.Accepts(change) }) {
		return refuseTogether(changes, description)
	}
	for _, change := range changes {
		if err := p.Accept(change, description); err != nil {
			return err
		}
	}
	return nil
}

// hasOtherSessions reports whether any checkpoint of a chain was written under another gap or other rules.
func hasOtherSessions(chain []plan.Identity, query *plan.Plan) bool {
	own := query.Identity()
	return slices.ContainsFunc(chain, func(stored plan.Identity) bool {
		for stage := range min(len(stored.Stages), len(own.Stages)) {
			session, isSession := stored.SessionOf(stage)
			ownSession, _ := own.SessionOf(stage)
			if isSession && !session.IsSameAs(ownSession) {
				return true
			}
		}
		return false
	})
}

// refuseTogether is refuse for some changes that must all be accepted, so that one more start is enough.
func refuseTogether(changes []config.Change, description string) error {
	var names, outcomes []string
	for _, change := range changes {
		names = append(names, string(change))
		outcomes = append(outcomes, effects[change])
	}
	return Stopf("%s. To go on with the state kept, set SESSIONIZER_ACCEPT=%s: %s",
		description, strings.Join(names, ","), strings.Join(outcomes, "; and "))
}

func refuseResize(difference string, stored plan.Identity) error {
	return Stopf("the query no longer fits the stored state: %s. What an open window has counted cannot be divided "+
		"among windows with other bounds, so SESSIONIZER_ACCEPT=%s is only for sessions. To lose no event, stop all "+
		"replicas, close the open windows by running the earlier query with `sessionizer run --until-end --flush`, "+
		"and then start this one.%s %s", difference, config.ChangedWindow, adviseOnKeys(stored), OwnGroupAdvice)
}
