package pipeline

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
)

// ResultType returns the members that every result has, but for a retraction. If only the records tell what a *
// stands for, star is the index among those members at which its columns belong. Otherwise star is negative.
func (p *Pipeline) ResultType() (object *format.Type, star int) {
	schema := resultSchema(&p.Job.Plan.Output)
	schema.object.Members = slices.DeleteFunc(schema.object.Members, func(m format.Member) bool {
		return m.Type == format.CappedType || m.Type == format.PaneType && !p.Job.Revises()
	})
	if !schema.open {
		return schema.object, -1
	}
	return schema.object, min(slices.Index(p.Job.Plan.Output.Names, ""), len(schema.object.Members))
}
