package udf

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
)

// kindError marks a result that is its row's error.
const kindError value.Kind = 255

// kindNames are the ABI's, by value.Kind, whose numbers it shares.
var kindNames = [...]string{"any", "bool", "int", "float", "string", "time", "interval", "json"}

// checkFraming makes sure that results are between one and rows whole values.
// Where they are not, no row can be told from the next, so it counts as a crash.
func checkFraming(results []byte, rows int) error {
	if len(results) == 0 {
		return errors.New("returned no result")
	}
	for ; len(results) > 0; rows-- {
		if rows == 0 {
			return errors.New("returned more results than it was given rows")
		}
		if len(results) < headerSize || uint64(binary.LittleEndian.Uint32(results[9:])) > uint64(len(results)-headerSize) {
			return errors.New("returned a result that is cut short")
		}
		results = results[headerSize+int(binary.LittleEndian.Uint32(results[9:])):]
	}
	return nil
}

// decoder turns a guest's results into values that keep the rules of package value.
type decoder struct{ compact bytes.Buffer }

// decode appends results that have passed checkFraming, up to the first that fails its row.
func (d *decoder) decode(results []byte, declared value.Kind, out *column.Column) (done int, err error) {
	for ; len(results) > 0; done++ {
		end := headerSize + int(binary.LittleEndian.Uint32(results[9:]))
		kind := value.Kind(results[0])
		bits := int64(binary.LittleEndian.Uint64(results[1:]))
		v, err := d.value(kind, bits, results[headerSize:end])
		if err != nil {
			return done, err
		}
		if kind != declared && kind != value.KindNull && declared != value.KindNull {
			return done, fmt.Errorf("returned the type %s, but declares %s", kindNames[kind], kindNames[declared])
		}
		out.Append(v)
		results = results[end:]
	}
	return done, nil
}

// value checks one result. A part that its kind does not use is ignored.
func (d *decoder) value(kind value.Kind, bits int64, text []byte) (value.Value, error) {
	if len(text) > record.MaxBytes {
		return value.Null, errors.New("returned text over the limit of 16 MiB")
	}
	switch kind {
	case value.KindNull:
		return value.Null, nil
	case value.KindBool:
		return value.Bool(bits != 0), nil
	case value.KindInt:
		return value.Int(bits), nil
	case value.KindFloat:
		return float(bits, text)
	case value.KindString:
		if !utf8.Valid(text) && !value.ValidWithSurrogates(value.Borrow(text)) {
			return value.Null, errors.New("returned a string that is not UTF-8")
		}
		return value.String(value.Borrow(text)), nil
	case value.KindTime:
		if !timetext.InRange(bits) {
			return value.Null, errors.New("returned a time outside the years 1 to 9999")
		}
		return value.Time(bits), nil
	case value.KindInterval:
		if longest := int64(timetext.Latest - timetext.Earliest); bits > longest || bits < -longest {
			return value.Null, errors.New("returned an interval of over 9,999 years")
		}
		return value.Interval(bits), nil
	case value.KindJSON:
		return d.composite(text)
	case kindError:
		if message := oneLine(value.Borrow(text)); message != "" {
			return value.Null, errors.New("failed: " + message)
		}
		return value.Null, errors.New("failed")
	default:
		return value.Null, fmt.Errorf("returned a value of the unknown kind %d", kind)
	}
}

// float reads a spelling in preference to the bits, so that the two cannot differ.
func float(bits int64, text []byte) (value.Value, error) {
	if len(text) == 0 {
		v := value.Float(value.Value{Kind: value.KindFloat, Bits: bits}.Float64())
		if v.IsNull() {
			return v, errors.New("returned a float that is NaN or infinite")
		}
		return v, nil
	}
	if first, last := text[0], text[len(text)-1]; first != '-' && first-'0' > 9 || last-'0' > 9 || !json.Valid(text) {
		return value.Null, errors.New("returned a float whose text is not a JSON number")
	}
	return value.SpeltFloat(value.Borrow(text)), nil
}

func (d *decoder) composite(text []byte) (value.Value, error) {
	if !utf8.Valid(text) {
		return value.Null, errors.New("returned JSON that is not UTF-8")
	}
	d.compact.Reset()
	if err := json.Compact(&d.compact, text); err != nil {
		return value.Null, errors.New("returned invalid JSON: " + oneLine(err.Error()))
	}
	compact := value.Borrow(d.compact.Bytes())
	if compact[0] != '{' && compact[0] != '[' {
		return value.Null, errors.New("returned JSON that is not an object or an array")
	}
	if tooDeep(compact) {
		return value.Null, fmt.Errorf("returned JSON that nests more than %d levels deep", record.MaxDepth)
	}
	return value.JSON(compact), nil
}

// tooDeep takes valid JSON.
func tooDeep(text string) bool {
	if len(text) <= 2*record.MaxDepth {
		return false
	}
	depth := 0
	quoted := false
	for i := 0; i < len(text) && depth <= record.MaxDepth; i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
		}
	}
	return depth > record.MaxDepth
}
