package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/base/secret"
	"github.com/sessionizer/sessionizer/internal/base/suggest"
)

// Error is a mistake in the settings, the query or a command's arguments.
type Error struct{ error }

func (e Error) Unwrap() error { return e.error }

// Errorf returns an Error, formatted as fmt.Errorf does.
func Errorf(message string, args ...any) error { return Error{fmt.Errorf(message, args...)} }

// Report collects the mistakes and the warnings of one load. Its methods take names without the Prefix.
type Report struct {
	given    map[string]string // the trimmed text of each variable that is not empty
	rejected map[string]bool   // the settings that have a mistake of their own
	files    *secret.Files

	mistakes []error
	warnings []string
}

func newReport(environ []string) *Report {
	given := map[string]string{}
	for _, entry := range environ {
		variable, text, _ := strings.Cut(entry, "=")
		if name, ok := strings.CutPrefix(variable, Prefix); ok {
			given[name] = strings.TrimSpace(text)
		}
	}
	maps.DeleteFunc(given, func(_, text string) bool { return text == "" })

	return &Report{
		given:    given,
		rejected: map[string]bool{},
		files:    new(secret.Files),
	}
}

// IsSet reports whether the environment gives a setting a value, even a wrong one.
func (r *Report) IsSet(name string) bool { return r.given[name] != "" }

// Text returns a setting as the user wrote it, or else its default. It must not be called for a secret.
func (r *Report) Text(name string) string {
	setting, _ := findSetting(name)
	return cmp.Or(r.given[name], setting.Default)
}

// IsRejected reports whether any of the settings has a mistake of its own. A check that depends on such a setting
// should be skipped, since it would judge a value that the user did not choose.
func (r *Report) IsRejected(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return r.rejected[name] })
}

// Reject records a mistake in one setting. The message quotes the value, so the setting must not be a secret.
func (r *Report) Reject(name, advice string) {
	r.rejectWith(name, invalid(r.Text(name), advice))
}

// rejectWith records the error of a setting's decoder, or each of the errors that the decoder joined. Only an
// invalidValue quotes the value. Any other error continues a sentence that starts with the setting's name.
func (r *Report) rejectWith(name string, err error) {
	r.rejected[name] = true
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			r.rejectWith(name, part)
		}
		return
	}

	if value, ok := errors.AsType[invalidValue](err); ok {
		r.Failf("%s%s=%.80q: %s", Prefix, name, value.text, value.advice)
		return
	}
	r.Failf("%s%s %w", Prefix, name, err)
}

// Fail records a mistake.
func (r *Report) Fail(err error) { r.mistakes = append(r.mistakes, err) }

// Failf records a mistake, formatted as fmt.Errorf does.
func (r *Report) Failf(message string, args ...any) { r.Fail(fmt.Errorf(message, args...)) }

// Warnf records a warning, formatted as fmt.Sprintf does.
func (r *Report) Warnf(message string, args ...any) {
	r.warnings = append(r.warnings, fmt.Sprintf(message, args...))
}

// Warnings returns the warnings so far.
func (r *Report) Warnings() []string { return r.warnings }

// Err returns an Error that lists every mistake so far, or nil if there is none.
func (r *Report) Err() error {
	if len(r.mistakes) == 0 {
		return nil
	}
	return Error{errors.Join(r.mistakes...)}
}

// warnOfUnknownNames warns of each variable that has the Prefix and is not a setting.
func (r *Report) warnOfUnknownNames() {
	for _, name := range slices.Sorted(maps.Keys(r.given)) {
		_, isSetting := findSetting(name)
		// Kubernetes injects such variables for a Service that is named sessionizer.
		isInjected := strings.HasPrefix(name, "PORT") || strings.HasPrefix(name, "SERVICE_")
		if isSetting || isInjected {
			continue
		}

		if nearest, found := nearestSetting(name); found {
			r.Warnf("%s%s is not a setting; the nearest is %s%s", Prefix, name, Prefix, nearest)
		} else {
			r.Warnf("%s%s is not a setting; `sessionizer help` lists them", Prefix, name)
		}
	}
}

// nearestSetting returns the first setting whose name holds all the words of an unknown name, as ALLOWED_LATENESS
// holds LATENESS, or else the setting whose spelling is closest.
func nearestSetting(unknown string) (name string, found bool) {
	var names []string
	for _, setting := range allSettings() {
		if strings.Contains("_"+setting.Name+"_", "_"+unknown+"_") {
			return setting.Name, true
		}
		names = append(names, setting.Name)
	}
	return suggest.Nearest(unknown, names)
}
