package service

import (
	"slices"

	"github.com/sessionizer/sessionizer/internal/format/decode"
	"github.com/sessionizer/sessionizer/internal/service/status"
)

// reportMissingFields tells the status page which of the query's fields no record has had so far.
func (r *replica) reportMissingFields() {
	if r.hasSeenAllFields {
		return
	}
	missing, records := decode.MissingFields(r.workers.seenFields()...)
	missing = slices.DeleteFunc(missing, func(field decode.MissingField) bool { return field == decode.PrefixedKey })
	r.hasSeenAllFields = records > 0 && len(missing) == 0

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
