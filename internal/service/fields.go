package service

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// reportMissingFields tells the status page which of the query's fields no record has had so far.
func (r *replica) reportMissingFields() {
	seen := r.workers.seenFields()
	discoveries := decode.Discoveries(seen...)
	if discoveries == r.discoveries {
		return // The search for similar names is too slow to repeat for nothing.
	}
	r.discoveries = discoveries

	missing, _ := decode.MissingFields(seen...)
	missing = slices.DeleteFunc(missing, func(field decode.MissingField) bool { return field == decode.PrefixedKey })

	isSeen := func(name string) bool {
		return !slices.ContainsFunc(missing, func(field decode.MissingField) bool { return field.Field == name })
	}
	var ofEmptyKeyParts []string
	for _, names := range r.env.pipe.Job.Plan.KeyFields() {
		if !slices.ContainsFunc(names, isSeen) {
			ofEmptyKeyParts = append(ofEmptyKeyParts, names...)
		}
	}

	var fields []status.MissingField
	for _, field := range missing {
		fields = append(fields, status.MissingField{
			Field:   field.Field,
			Nearest: field.Nearest,
			IsKey:   slices.Contains(ofEmptyKeyParts, field.Field),
		})
	}
	r.env.telemetry.Page.SetMissingFields(fields)
}
