package profile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/suggest"
	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/config"
)

// candidate is a field that has been judged as the key or as the time.
type candidate struct {
	field *field
	// score is higher for a likelier field, and 0 for one that is ruled out.
	score   float64
	reasons []string
}

// weigh multiplies the score by a factor, and notes the reason unless that is empty.
func (c *candidate) weigh(factor float64, reason string) {
	c.score *= factor
	if reason != "" {
		c.reasons = append(c.reasons, reason)
	}
}

func ruledOut(f *field, reason string) candidate {
	return candidate{field: f, reasons: []string{reason}}
}

// rank puts the likeliest candidate first. Of two that are as likely, the one that is less deep in the event wins, and
// then the one that came first.
func rank(candidates []candidate) {
	slices.SortStableFunc(candidates, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(len(a.field.path), len(b.field.path)))
	})
}

// withNamed puts first the candidate that the user has named with a flag.
func withNamed(candidates []candidate, named candidate, flag string) []candidate {
	named.reasons = slices.Insert(named.reasons, 0, "given by "+flag)
	others := slices.DeleteFunc(candidates, func(c candidate) bool { return c.field == named.field })
	return slices.Insert(others, 0, named)
}

// find returns the field that a flag names, as the report or a query spells it.
func (s *survey) find(name, flag string) (*field, error) {
	var known []string
	for _, f := range slices.Concat(s.fields, s.joined) {
		if f.values.count == 0 {
			continue
		}
		if name == f.name() || name == f.label() || f.array == nil && f.clock == nil && name == spell(f.path) {
			return f, nil
		}
		known = append(known, f.label())
	}

	advice := cmp.Or(suggest.Hint(name, known), "; "+s.listFields())
	return nil, config.Errorf("%s: no event has a value in %s%s", flag, terminal.Printable(name), advice)
}

// listFields names the first fields that have had values, for a message.
func (s *survey) listFields() string {
	const mostListed = 20
	var labels []string
	for _, f := range s.fields {
		if f.values.count > 0 {
			labels = append(labels, terminal.Clip(f.label(), maxLabelColumns))
		}
	}

	switch {
	case len(labels) == 0:
		return "the events have no values"
	case len(labels) > mostListed:
		return fmt.Sprintf("the fields are %s and %d more", strings.Join(labels[:mostListed], ", "), len(labels)-mostListed)
	}
	return "the fields are " + strings.Join(labels, ", ")
}

// presence says in how many of the events a field has a value, or is empty if it has one in all.
func presence(share float64) string {
	if share == 1 {
		return ""
	}
	return "in " + percent(share) + " of events"
}
