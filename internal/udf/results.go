package udf

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"unicode/utf8"

	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/record"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// kindError is the kind of a result whose text is its row's error.
const kindError value.Kind = 255

// kindNames has the ABI's name for each value.Kind. The ABI numbers the kinds as package value does.
var kindNames = [...]string{"any", "bool", "int", "float", "string", "time", "interval", "json"}

// checkFraming checks that results holds at least one whole value, and at most one for each row. Otherwise no result
// can be told from the next, so an error counts as a crash.
func checkFraming(results []byte, rows int) error {
	if len(results) == 0 {
		return errors.New("returned no result")
	}
	for ; len(results) > 0; rows-- {
		if rows == 0 {
			return errors.New("returned more results than it was given rows")
		}
		if len(results) < headerBytes || uint64(textLength(results)) > uint64(len(results)-headerBytes) {
			return errors.New("returned a result that is cut short")
		}
		results = results[headerBytes+int(textLength(results)):]
	}
	return nil
}

func textLength(header []byte) uint32 { return binary.LittleEndian.Uint32(header[lengthOffset:]) }

// decoder turns a guest's results into values that keep the invariants of package value.
type decoder struct {
	compact bytes.Buffer // holds the text of the last JSON result
}

// decode appends results that have passed checkFraming. It stops before the first result that fails its row, and
// returns how many it has appended.
func (d *decoder) decode(results []byte, declared value.Kind, out *column.Column) (done int, err error) {
	for ; len(results) > 0; done++ {
		end := headerBytes + int(textLength(results))
		kind := value.Kind(results[0])
		bits := int64(binary.LittleEndian.Uint64(results[bitsOffset:]))
		v, err := d.decodeValue(kind, bits, results[headerBytes:end])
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

// decodeValue checks one result. It ignores the bits or the text if the result's kind does not use them.
func (d *decoder) decodeValue(kind value.Kind, bits int64, text []byte) (value.Value, error) {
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
		return decodeFloat(bits, text)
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
		return d.decodeJSON(text)
	case kindError:
		if message := oneLine(value.Borrow(text)); message != "" {
			return value.Null, errors.New("failed: " + message)
		}
		return value.Null, errors.New("failed")
	default:
		return value.Null, fmt.Errorf("returned a value of the unknown kind %d", kind)
	}
}

// decodeFloat goes by a float's spelling if it has one, and ignores the bits then, so that the two cannot differ.
func decodeFloat(bits int64, text []byte) (value.Value, error) {
	if len(text) == 0 {
		v := value.Float(math.Float64frombits(uint64(bits)))
		if v.IsNull() {
			return v, errors.New("returned a float that is NaN or infinite")
		}
		return v, nil
	}

	// Valid JSON that starts and ends like a number is a number with no space around it.
	startsAsNumber := text[0] == '-' || isDigit(text[0])
	if !startsAsNumber || !isDigit(text[len(text)-1]) || !json.Valid(text) {
		return value.Null, errors.New("returned a float whose text is not a JSON number")
	}
	return value.FloatFromJSON(value.Borrow(text)), nil
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func (d *decoder) decodeJSON(text []byte) (value.Value, error) {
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
	if isTooDeep(compact) {
		return value.Null, fmt.Errorf("returned JSON that nests more than %d levels deep", record.MaxDepth)
	}
	return value.JSON(compact), nil
}

// isTooDeep reports whether valid JSON nests more than record.MaxDepth levels deep.
func isTooDeep(text string) bool {
	if len(text) <= 2*record.MaxDepth {
		return false
	}

	depth := 0
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = format.ClosingQuote(value.Bytes(text), i)
		case '{', '[':
			depth++
			if depth > record.MaxDepth {
				return true
			}
		case '}', ']':
			depth--
		}
	}
	return false
}
