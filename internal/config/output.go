package config

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/engine"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/format/avro"
	"github.com/sessionizer/sessionizer/internal/format/json"
	"github.com/sessionizer/sessionizer/internal/format/protobuf"
	"github.com/sessionizer/sessionizer/internal/sql/plan"
)

// Output says how results are written to the topic. With no Encoder, a value is JSON, and a key is text.
type Output struct{ Value, Key format.Encoder }

var textType = format.TypeOf(value.KindString)

// stampNames have fixed numbers in Protobuf, so that adding a column moves none.
var stampNames = []string{"window", "_id", "_timestamp", "_pane"}

func (v *validator) output(s *settings, cfg *Config) (out Output) {
	valueFormat := choice(v, "OUTPUT_FORMAT", s.OutputFormat, outputFormats...)
	keyFormat := choice(v, "OUTPUT_KEY_FORMAT", s.OutputKeyFormat, outputFormats...)
	plan := cfg.Job.Plan
	if plan == nil {
		return out
	}
	if cfg.Registry == nil && (valueFormat == format.JSONSchema || keyFormat == format.JSONSchema) {
		v.fail("output in json_schema has the registry's prefix, so it needs %sSCHEMA_REGISTRY_URL; plain JSON is json", Prefix)
	}
	if keyFormat != format.RawString {
		out.Key = v.encoder(keyFormat, "Key", format.ObjectOf(format.Member{Name: "key", Type: textType}), false)
	}
	t, open := resultType(&plan.Output)
	switch failures := len(v.errors); {
	case valueFormat == format.JSON:
		return out
	case valueFormat == format.RawString:
		v.checkText(&cfg.Job, cfg.Upsert)
	case valueFormat.NeedsSchema():
		v.checkTypes(valueFormat, &plan.Output, t, s.Query+s.QueryFile == "")
		if open {
			v.fail("%sOUTPUT_FORMAT=%s needs to know the columns at start, and those of * are not known; name them", Prefix, valueFormat)
		}
		if len(v.errors) > failures {
			return out
		}
	}
	out.Value = v.encoder(valueFormat, "Result", t, open, stampNames...)
	return out
}

func (v *validator) encoder(f format.Format, name string, t *format.Type, open bool, fixed ...string) format.Encoder {
	switch f {
	case format.Avro:
		return avro.Encoder{Name: name, Type: t}
	case format.Protobuf:
		e, err := protobuf.NewEncoder(name, t, fixed...)
		if err != nil {
			v.fail("%sOUTPUT_FORMAT=protobuf: %w", Prefix, err)
		}
		return e
	case format.RawString:
		return format.TextEncoder{Type: t}
	case format.JSONSchema:
		return json.PlainEncoder{Type: t, Open: open}
	}
	return json.PlainEncoder{}
}

// resultType also reports whether results have members that are not known.
func resultType(out *plan.Output) (t *format.Type, open bool) {
	t = format.ObjectOf()
	add := func(name string, member *format.Type) {
		t.Members = append(t.Members, format.Member{Name: name, Type: member})
	}
	for i, name := range out.Names {
		switch whole := bounded(out.Types[i]); {
		case name != "":
			add(name, whole)
		case !whole.IsObject():
			open = true
		default:
			for _, m := range whole.Members {
				if m.Name != "_timestamp" && !slices.Contains(out.Names, m.Name) {
					add(m.Name, m.Type)
				}
			}
		}
	}
	if out.HasWindow {
		add("window", format.WindowType)
	}
	if out.HasID {
		add("_id", textType)
	}
	add("_timestamp", format.TypeOf(value.KindTime))
	if out.HasID {
		add("_pane", format.PaneType) // also where none is sent, so that settings do not change the schema
	}
	if out.MayCap && !open && t.Member(format.CappedName) == nil { // an open schema allows it, and may not gain it
		add(format.CappedName, format.CappedType)
	}
	return t, open
}

// bounded returns a Type, or nil if it is too large to write out.
func bounded(t *format.Type) *format.Type {
	left := 100_000
	for range t.AllMembers {
		left--
		if left < 0 {
			return nil
		}
	}
	return t
}

func hasOddName(t *format.Type) bool {
	for m := range t.AllMembers {
		if !identifier.MatchString(m.Name) {
			return true
		}
	}
	return false
}

var identifier = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// checkTypes says what each column lacks. The shorthand has no CAST or AS, so there a key of no known type is text.
func (v *validator) checkTypes(f format.Format, out *plan.Output, result *format.Type, isShorthand bool) {
	for i := range result.Members {
		m := &result.Members[i]
		text := format.Path{{Name: m.Name}}.String()
		if column := slices.Index(out.Names, m.Name); column >= 0 {
			text = out.Texts[column]
		}
		if isShorthand && !m.Type.Known() {
			m.Type = textType
		}
		lacks := func(what string, args ...any) {
			v.fail("%sOUTPUT_FORMAT=%s, column %s: %s", Prefix, f, m.Name, fmt.Sprintf(what, args...))
		}
		switch {
		case !identifier.MatchString(m.Name):
			lacks("a name there has only A to Z, digits and _, and starts with no digit; in a query, give it one with AS")
		case hasOddName(m.Type):
			lacks("a part of it has a name that is not allowed there; select the parts, or write CAST(%s AS VARCHAR) AS %s for its JSON", text, m.Name)
		case m.Type.Known():
		case m.Type == nil:
			lacks("its type is not known until records are read; write CAST(%s AS VARCHAR) AS %s, or whichever of BIGINT, DOUBLE, BOOLEAN and TIMESTAMP it is", text, m.Name)
		case m.Type.IsObject() || m.Type.Element != nil:
			lacks("the types of some of its parts are not known; select the parts, or write CAST(%s AS VARCHAR) AS %s for its JSON", text, m.Name)
		default:
			lacks("the type of its elements is not known until records are read; in %s, put a CAST around them, as in array_agg(CAST(x AS VARCHAR))", text)
		}
	}
}

func (v *validator) checkText(job *engine.Job, upsert bool) {
	plan := job.Plan
	switch {
	case len(plan.Output.Names) != 1 || plan.Output.Names[0] == "":
		v.fail("%sOUTPUT_FORMAT=raw_string writes one column as the record, so SELECT must name exactly one; concat_ws joins several", Prefix)
	case !upsert && (job.Revises() || plan.Last().IsRunning() && (plan.Last().Having != nil || plan.Output.Columns[0].CallsExternal())):
		v.fail("%sOUTPUT_FORMAT=raw_string has no room for _pane, and these results can replace earlier ones; set %sOUTPUT_MODE=upsert", Prefix, Prefix)
	}
}
