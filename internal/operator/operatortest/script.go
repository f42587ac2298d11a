package operatortest

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/operator"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
	"github.com/sessionizer/sessionizer/internal/sql/parse"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Config is what a script says about its operator.
type Config struct {
	Stage *plan.Stage
	Spec  operator.Spec
	TTL   time.Duration
}

// Factory returns an empty operator.
type Factory func(Config) operator.Operator

// script is one query, and the steps to take with its operator.
type script struct {
	line   int // the index of the query's line
	plan   *plan.Plan
	config Config
	steps  []step
}

type command string

const (
	eventCommand     command = "event"
	duplicateCommand command = "duplicate"
	watermarkCommand command = "watermark"
	earlyCommand     command = "early"
	flushCommand     command = "flush"
	sizeCommand      command = "size"
	horizonCommand   command = "horizon"
	showCommand      command = "show"
	eraseCommand     command = "erase"
)

type step struct {
	line     int   // its index in the file
	position int64 // of an event
	command  command
	time     int64         // of an event or a watermark
	row      []value.Value // an event's key parts, then its values
	key      string        // to show or to erase
}

func (s step) isEvent() bool { return s.command == eventCommand || s.command == duplicateCommand }

// outputPrefix starts a line that a step must print.
const outputPrefix = "> "

// maxSlots is far more slots than any script needs. It bounds the memory that a fuzzed checkpoint can claim.
const maxSlots = 1 << 14

func parseScripts(lines []string) ([]*script, error) {
	var scripts []*script
	for i, line := range lines {
		if line == "" || strings.HasPrefix(line, "#") || strings.HasPrefix(line, outputPrefix) {
			continue
		}

		word, rest, _ := strings.Cut(line, " ")
		var err error
		switch {
		case word == "query":
			scripts = append(scripts, &script{line: i})
			err = scripts[len(scripts)-1].compile(rest)
		case len(scripts) == 0:
			err = errors.New("a query must come first")
		case word == "set":
			err = scripts[len(scripts)-1].set(rest)
		default:
			err = scripts[len(scripts)-1].addStep(i, command(word), strings.Fields(rest))
		}
		if err != nil {
			return nil, fmt.Errorf("line %d, %q: %w", i+1, line, err)
		}
	}
	return scripts, nil
}

func (s *script) compile(query string) error {
	compiled, err := plan.Compile(plan.Request{Query: parse.Text{Origin: "the script", SQL: query}})
	if err != nil {
		return err
	}
	if len(compiled.Stages) != 1 || compiled.Filter != nil {
		return errors.New("the query must have one stage and no WHERE")
	}

	stage := &compiled.Stages[0]
	s.plan = compiled
	s.config = Config{
		Stage: stage,
		Spec: operator.Spec{
			KeyParts:   len(stage.Keys),
			Values:     len(stage.Values),
			Aggregates: stage.Aggregates,
			MaxSlots:   maxSlots,
		},
		TTL: time.Hour,
	}
	return nil
}

func (s *script) set(setting string) (err error) {
	if len(s.steps) > 0 {
		return errors.New("settings must come before the steps")
	}

	spec := &s.config.Spec
	name, text, _ := strings.Cut(setting, " ")
	switch {
	case name == "lateness":
		spec.Lateness, err = time.ParseDuration(text)
	case name == "ttl":
		s.config.TTL, err = time.ParseDuration(text)
	case setting == "early":
		spec.Early = true
	case setting == "interleaved":
		spec.Interleaved = true
	default:
		return errors.New("unknown setting")
	}

	spec.Revises = spec.Early || spec.Lateness > 0
	return err
}

func (s *script) addStep(line int, name command, args []string) (err error) {
	added := step{line: line, command: name}
	hasNoArgs := slices.Contains([]command{earlyCommand, flushCommand, sizeCommand, horizonCommand}, name)
	switch {
	case added.isEvent() && len(args) > 0:
		if err := added.parseOrder(args[0]); err != nil {
			return err
		}
		added.row, err = s.project(added.time, args[1:])
	case name == watermarkCommand && len(args) == 1:
		added.time, err = parseTime(args[0])
	case (name == showCommand || name == eraseCommand) && len(args) == 1:
		added.key = args[0]
	case !hasNoArgs || len(args) > 0:
		return errors.New("unknown command, or wrong arguments")
	}
	s.steps = append(s.steps, added)
	return err
}

// parseOrder reads an event's time, and its position if an @ follows. Otherwise the position is the event's line.
func (s *step) parseOrder(text string) (err error) {
	seconds, position, hasPosition := strings.Cut(text, "@")
	s.time, err = parseTime(seconds)
	s.position = int64(s.line)
	if hasPosition && err == nil {
		s.position, err = strconv.ParseInt(position, 10, 64)
	}
	return err
}

// project evaluates the stage's keys and values for an event, whose fields are given as name=value.
func (s *script) project(t int64, fields []string) ([]value.Value, error) {
	values := make([]value.Value, s.plan.Inputs)
	values[plan.EventTime] = value.Time(t)
	for _, field := range fields {
		name, text, hasValue := strings.Cut(field, "=")
		index := slices.IndexFunc(s.plan.Fields, func(f format.Field) bool { return f.String() == name })
		if index < 0 || !hasValue {
			return nil, fmt.Errorf("%s gives no field of the query a value", field)
		}
		values[plan.FirstField+index] = parseValue(text)
	}

	inputs := column.New(len(values))
	for i, v := range values {
		inputs[i].Append(v)
	}
	stage := s.config.Stage
	scope := &expr.Scope{}
	list := scope.NewList(slices.Concat(stage.Keys, stage.Values))
	scope.Begin(1)

	var row []value.Value
	for _, result := range list.Eval(inputs, 1) {
		row = append(row, result.At(0).Clone())
	}
	return row, nil
}

// parseValue reads a number, or else text. Quotes make a number into text.
func parseValue(text string) value.Value {
	if unquoted, err := strconv.Unquote(text); err == nil {
		return value.String(unquoted)
	}
	if number := value.ParseNumber(text); !number.IsNull() {
		return number
	}
	return value.String(text)
}

func parseTime(seconds string) (int64, error) {
	parsed, err := strconv.ParseFloat(seconds, 64)
	return int64(math.Round(parsed * 1e6)), err
}

func formatTime(micros int64) string {
	if micros == operator.NoWatermark {
		return "none"
	}
	return strconv.FormatFloat(float64(micros)/1e6, 'f', -1, 64)
}
