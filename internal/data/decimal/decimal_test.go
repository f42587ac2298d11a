package decimal_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/decimal"
)

func TestParse(t *testing.T) {
	nines := strings.Repeat("9", 38)
	zeros := strings.Repeat("0", 99)
	for text, want := range map[string]string{
		"0":                     "0",
		"-0.00":                 "0",
		"+1.50":                 "1.5",
		".5":                    "0.5",
		"5.":                    "5",
		"007":                   "7",
		"1e3":                   "1000",
		"1.25E-3":               "0.00125",
		"0e999":                 "0",
		"-9223372036854775809":  "-9223372036854775809",
		"100000000000000000001": "100000000000000000001",
		nines:                   nines,
		"0." + nines:            "0." + nines,
		"1." + zeros:            "1",
		zeros + "1":             "1",
		"1e37":                  "1" + zeros[:37],
	} {
		if d, ok := decimal.Parse(text); !ok || d.String() != want {
			t.Errorf("%q reads as %s, %v; want %q", text, d, ok, want)
		}
	}

	for _, text := range []string{
		"", ".", "-", "e5", "1e", "1.2.3", "1,200", "1 0", "--1", "0x10", "NaN", "1e5.0",
		nines + "9", "1e38", "1e-39", "1e-300", "1e99999999999",
	} {
		if d, ok := decimal.Parse(text); ok {
			t.Errorf("%q reads as %s", text, d)
		}
	}
}

// draw returns a random number in both forms. It favours the lengths and digits at which carries and limits show.
func draw(t *testing.T, random *rand.Rand) (decimal.Decimal, *big.Rat) {
	digits := make([]byte, []int{1, 2, 4, 15, 19, 20, 37, 38}[random.IntN(8)])
	alphabet := []string{"0123456789", "9", "05", "0001"}[random.IntN(4)]
	for i := range digits {
		digits[i] = alphabet[random.IntN(len(alphabet))]
	}
	point := random.IntN(len(digits) + 1)
	text := []string{"0", "-0"}[random.IntN(2)] + string(digits[:point]) + "." + string(digits[point:]) + "0"
	d, ok := decimal.Parse(text)
	exact, _ := new(big.Rat).SetString(text)
	if !ok {
		t.Fatalf("%s is not read", text)
	}
	return d, exact
}

// spell returns how a Decimal would write a number, or "" if none holds it.
func spell(r *big.Rat) string {
	text := strings.TrimSuffix(strings.TrimRight(r.FloatString(80), "0"), ".")
	whole, fraction, _ := strings.Cut(strings.TrimPrefix(text, "-"), ".")
	if len(strings.TrimLeft(whole, "0"))+len(fraction) > decimal.MaxDigits {
		return ""
	}
	return text
}

func truncated(r *big.Rat) *big.Rat {
	return new(big.Rat).SetInt(new(big.Int).Quo(r.Num(), r.Denom()))
}

func rounded(r *big.Rat, places int, rounding decimal.Rounding) *big.Rat {
	unit := new(big.Rat).SetInt(new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(places, -places))), nil))
	if places > 0 {
		unit.Inv(unit)
	}
	units := new(big.Rat).Quo(r, unit)
	whole := truncated(units)
	rest := new(big.Rat).Sub(units, whole)
	away := map[decimal.Rounding]bool{
		decimal.HalfAwayFromZero: new(big.Rat).Abs(rest).Cmp(big.NewRat(1, 2)) >= 0,
		decimal.Down:             rest.Sign() < 0,
		decimal.Up:               rest.Sign() > 0,
	}
	if away[rounding] {
		whole.Add(whole, big.NewRat(int64(rest.Sign()), 1))
	}
	return whole.Mul(whole, unit)
}

func TestArithmeticAgreesWithRationals(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 20_000 {
		a, x := draw(t, random)
		b, y := draw(t, random)
		expect := func(what string, want *big.Rat) func(decimal.Decimal, bool) {
			return func(got decimal.Decimal, ok bool) {
				nearest, _ := want.Float64()
				text := spell(want)
				agrees := got.String() == text && got.Float64() == nearest && got.Sign() == want.Sign()
				if ok != (text != "") || (ok && !agrees) {
					t.Fatalf("%s of %s and %s is %s, %v; want %q", what, a, b, got, ok, text)
				}
			}
		}
		expect("the sum", new(big.Rat).Add(x, y))(decimal.Add(a, b))
		expect("the difference", new(big.Rat).Sub(x, y))(decimal.Subtract(a, b))
		expect("the product", new(big.Rat).Mul(x, y))(decimal.Multiply(a, b))
		if y.Sign() != 0 {
			times := truncated(new(big.Rat).Quo(x, y))
			expect("the remainder", times.Sub(x, times.Mul(times, y)))(decimal.Remainder(a, b))
		}
		places := random.IntN(81) - 40
		rounding := decimal.Rounding(random.IntN(4))
		expect("a rounding of the first", rounded(x, places, rounding))(a.Round(int64(places), rounding))
		if decimal.Compare(a, b) != x.Cmp(y) || (a == b) != (x.Cmp(y) == 0) {
			t.Fatalf("%s and %s compare as %d", a, b, decimal.Compare(a, b))
		}
	}
}

func TestTheEndsOfInt64(t *testing.T) {
	for _, n := range []int64{math.MinInt64, math.MaxInt64} {
		d := decimal.FromInt(n)
		if got, ok := d.Int64(); !ok || got != n {
			t.Errorf("%d comes back as %d, %v", n, got, ok)
		}
		beyond, _ := decimal.Add(d, decimal.FromInt(int64(d.Sign())))
		if _, ok := beyond.Int64(); ok {
			t.Errorf("%s passes for an int64", beyond)
		}
	}
}
