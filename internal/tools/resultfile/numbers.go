package resultfile

import (
	"math/big"
	"strconv"
	"strings"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

// doubleDigits is how many digits a double holds, whatever they are.
const doubleDigits = 15

// numberRange describes some numbers, as far as that decides which type holds them all.
type numberRange struct {
	wholeDigits, scale int // the most digits before and after the point

	exceedsInt64   bool // by its size, or by how it is written
	exceedsDouble  bool // some number has other digits than the double that is nearest to it
	exceedsDecimal bool
}

func (r *numberRange) observe(json string) {
	if strings.ContainsAny(json, ".eE") {
		r.exceedsInt64 = true
	} else if len(json) <= doubleDigits { // every type holds such a number
		r.wholeDigits = max(r.wholeDigits, len(strings.TrimLeft(json, "-0")))
		return
	} else if _, err := strconv.ParseInt(json, 10, 64); err != nil {
		r.exceedsInt64 = true
	}

	d, isDecimal := decimal.Parse(json)
	if isDecimal {
		whole, fraction, _ := strings.Cut(d.String(), ".")
		r.wholeDigits = max(r.wholeDigits, len(strings.TrimLeft(whole, "-0")))
		r.scale = max(r.scale, len(fraction))
	}
	if !isDecimal || r.wholeDigits+r.scale > decimal.MaxDigits {
		r.exceedsDecimal = true
	}

	if !isDecimal || len(json) > doubleDigits {
		x, err := strconv.ParseFloat(json, 64)
		if err != nil || significantDigits(strconv.FormatFloat(x, 'e', -1, 64)) != significantDigits(json) {
			r.exceedsDouble = true
		}
	}
}

func significantDigits(number string) string {
	mantissa, _, _ := strings.Cut(strings.ToLower(number), "e")
	return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
}

// storage returns the most ordinary way to store the numbers that loses no digit.
func (r *numberRange) storage(declared *format.Type) storage {
	isDeclaredExact := declared != nil && declared.Decimal
	mayHaveFraction := declared.Is(value.KindFloat) || declared.Is(value.KindInterval)
	switch {
	case !r.exceedsInt64 && !mayHaveFraction:
		return int64Storage()
	case !r.exceedsDouble && r.wholeDigits <= doubleDigits && !isDeclaredExact:
		return doubleStorage()
	case !r.exceedsDecimal:
		return decimalStorage(r.scale)
	case !r.exceedsDouble:
		return doubleStorage()
	}
	return jsonStorage()
}

// decimalBytes is the size of a stored decimal of decimal.MaxDigits.
const decimalBytes = 16

// unscaled returns a number times 10^scale, which must be whole, in big-endian two's complement.
func unscaled(json string, scale int) []byte {
	d, _ := decimal.Parse(json)
	whole, fraction, _ := strings.Cut(d.String(), ".")
	n, _ := new(big.Int).SetString(whole+fraction+strings.Repeat("0", scale-len(fraction)), 10)
	if n.Sign() < 0 {
		n.Add(n, new(big.Int).Lsh(big.NewInt(1), 8*decimalBytes))
	}
	return n.FillBytes(make([]byte, decimalBytes))
}
