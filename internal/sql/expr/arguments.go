package expr

import (
	"time"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// ArgumentError says what is wrong with one argument of a call.
type ArgumentError struct {
	Index   int
	Message string
}

// Error returns the message.
func (e *ArgumentError) Error() string { return e.Message }

func badArgument(index int, message string) error {
	return &ArgumentError{Index: index, Message: message}
}

// site is a call site: the arguments of a call, as they are known when it is planned.
type site struct {
	args []*Expr
	zone *time.Location // the setting TIME_ZONE
}

// constantText returns the text of argument i, which must be a constant. what names the argument in the error.
func (s *site) constantText(i int, what string) (string, error) {
	v, ok := s.args[i].Value()
	if !ok || v.IsNull() {
		return "", badArgument(i, what+" must be a constant, in single quotes")
	}
	return v.String(), nil
}

// format returns the format in which argument i is read as a time.
func (s *site) format(i int) timetext.Format { return s.args[i].Times.In(s.zone) }

// sharedFormat returns the format in which arguments that are compared with each other are read as times.
func (s *site) sharedFormat() timetext.Format {
	shared := CommonTimes(s.args)
	for _, arg := range s.args {
		// Text is read in UTC only if no other sort of text is among the arguments.
		if !arg.Times.TextInUTC && !arg.Type.Is(value.KindTime) {
			shared.TextInUTC = false
		}
	}
	return shared.In(s.zone)
}

// defaultZone returns TIME_ZONE as a constant.
func (s *site) defaultZone() *Expr { return Constant(value.String(s.zone.String())) }

// optionalInteger returns argument i as an integer, or a default if the call has no such argument.
func optionalInteger(args []value.Value, i int, otherwise int64) (int64, bool) {
	if i >= len(args) {
		return otherwise, true
	}
	return args[i].Integer()
}

// optionalText returns argument i as text, or a default if the call has no such argument.
func optionalText(args []value.Value, i int, otherwise string) string {
	if i >= len(args) {
		return otherwise
	}
	return args[i].String()
}
