package aggregate

import (
	"encoding/json"
	"math"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/expr"
)

// Fractions is what a call of median or quantile_cont asks of a Distribution.
type Fractions struct {
	list     []float64 // each is from -1 to 1; a negative fraction counts from the other end
	isList   bool      // whether the result is an array
	descends bool
	times    timetext.Format
}

// Interpolates reports whether the aggregate is median or quantile_cont.
func (s Spec) Interpolates() bool { return s.Name == median || s.Name == quantileCont }

// Fractions returns the fractions of an aggregate that Interpolates, and whether they are valid constants.
func (s Spec) Fractions() (Fractions, bool) {
	f := Fractions{list: []float64{0.5}, descends: s.descends(), times: s.Times}
	if s.Name == median {
		return f, true
	}

	given, _ := s.Args[1].Value()
	elements := []value.Value{given}
	if given.Kind == value.KindJSON {
		var texts []json.RawMessage
		if err := json.Unmarshal([]byte(given.Text), &texts); err != nil {
			return f, false
		}
		f.isList = true
		elements = nil
		for _, text := range texts {
			elements = append(elements, value.ParseNumber(string(text)))
		}
	}

	f.list = nil
	for _, element := range elements {
		fraction := element.Number()
		if fraction.IsNull() || math.Abs(fraction.Float64()) > 1 {
			return f, false
		}
		f.list = append(f.list, fraction.Float64())
	}
	return f, true
}

func checkFractions(s Spec) error {
	if _, ok := s.Fractions(); !ok {
		return &expr.ArgumentError{
			Index:   1,
			Message: "the quantile must be a constant from 0 to 1, or a list of them such as [0.5, 0.9]",
		}
	}
	return nil
}

// quantileType is unknown for text and for values of unknown type, since those may read as numbers or as times.
func quantileType(s Spec) *format.Type {
	var t *format.Type
	switch of := s.Args[0].Type; {
	case of.Is(value.KindTime):
		t = of
	case of != nil && !of.Is(value.KindString):
		t = format.TypeOf(value.KindFloat)
	}
	if f, _ := s.Fractions(); f.isList {
		return format.ArrayOf(t)
	}
	return t
}

// Measure says what the numbers of a Distribution stand for.
type Measure struct {
	IsTime bool       // whether they are microseconds since the epoch
	Unit   value.Unit // their unit, if they are differences of epoch numbers
}

// Read returns the number that stands for a value in a Distribution. It reports false for a value that is neither a
// number nor a time.
func (f *Fractions) Read(v value.Value) (x float64, m Measure, ok bool) {
	if f.times != (timetext.Format{}) {
		v = v.Ordered(f.times)
	}
	if v.Kind != value.KindInt && v.IsTimestamp() {
		micros, _ := v.Timestamp()
		return float64(micros), Measure{IsTime: true}, true
	}
	number := v.Number()
	if number.IsNull() {
		return 0, m, false
	}
	return number.Float64(), Measure{Unit: v.Unit()}, true
}

// Of returns the aggregate's result for a Distribution. It may build the result's text in scratch.
func (f *Fractions) Of(d *Distribution, m Measure, scratch *[]byte) value.Value {
	switch {
	case d.Len() == 0:
		return value.Null
	case f.isList:
		valueAt := func(i int) value.Value { return f.quantile(d, f.list[i], m.IsTime) }
		return listing{}.of(len(f.list), valueAt, scratch)
	case m.IsTime:
		return f.quantile(d, f.list[0], true)
	}
	return f.quantile(d, f.list[0], false).In(m.Unit, scratch)
}

// quantile interpolates between the two nearest ranks. It fuses the one multiplication that DuckDB fuses, and so
// has DuckDB's last digit. The conversion keeps a compiler from fusing another.
func (f *Fractions) quantile(d *Distribution, fraction float64, isTime bool) value.Value {
	last := d.Len() - 1
	place := float64(float64(last) * math.Abs(fraction))
	ranks := [2]int64{min(int64(place), last), min(int64(math.Ceil(place)), last)}
	if f.descends != (fraction < 0) {
		ranks = [2]int64{last - ranks[0], last - ranks[1]}
	}

	x := d.At(ranks[0])
	if next := d.At(ranks[1]); next != x {
		weight := place - math.Floor(place)
		x = math.FMA(x, 1-weight, next*weight)
	}
	if isTime {
		return value.Time(int64(math.Round(x)))
	}
	return value.Float(x)
}
