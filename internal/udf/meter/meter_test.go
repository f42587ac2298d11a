package meter

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"

	"github.com/sessionizer/sessionizer/internal/udf/udftest"
)

var (
	vec   = udftest.Section
	sized = udftest.Sized
)

// program has a memory of 1 MiB, and exports f(i32) i32, which has two more locals.
func program(code string) []byte {
	return udftest.Module(vec(1, "\x60\x01\x7f\x01\x7f"), vec(3, "\x00"), vec(5, "\x00\x10"),
		vec(7, sized("f")+"\x00\x00"), vec(10, sized("\x01\x02\x7f"+code+"\x0b")))
}

var errOutOfFuel = errors.New("out of fuel")

// run calls f, and allows it some refuels of 1,000 units each.
func run(t *testing.T, module []byte, refuels int, arg uint64) (uint64, error) {
	t.Helper()
	ctx := t.Context()
	r := wazero.NewRuntime(ctx)
	defer r.Close(ctx)
	_, err := r.NewHostModuleBuilder(ImportModule).NewFunctionBuilder().WithFunc(func(context.Context) int32 {
		refuels--
		if refuels < 0 {
			panic(errOutOfFuel)
		}
		return 1000
	}).Export(ImportName).Instantiate(ctx)
	if err != nil {
		t.Fatal(err)
	}
	m, err := r.Instantiate(ctx, module)
	if err != nil {
		t.Fatal(err)
	}
	results, err := m.ExportedFunction("f").Call(ctx, arg)
	if err != nil {
		return 0, err
	}
	return uint64(uint32(results[0])), nil
}

func rewritten(t *testing.T, module []byte) []byte {
	t.Helper()
	out, err := Rewrite(module)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestAllWorkTakesFuel(t *testing.T) {
	const less = "\x20\x00\x41\x01\x6b\x10\x00"                     // f(n-1)
	const twice = "\x20\x00\x04\x40" + less + less + "\x6a\x1a\x0b" // if n { f(n-1) + f(n-1) }
	const fill = "\x41\x00\x41\x00\x41\x80\x80\xc0\x00\xfc\x0b\x00" // the whole memory
	const skippedLoop = "\x02\x40\x0c\x00\x03\x40\x0b\x0b"          // block br 0 loop end end
	for name, code := range map[string]string{
		"a loop":                        "\x03\x40\x0c\x00\x0b",
		"recursion":                     twice,
		"recursion after a loop unused": skippedLoop + twice,
		"bulk operations":               strings.Repeat(fill, 4),
	} {
		if _, err := run(t, rewritten(t, program(code+"\x41\x00")), 3, 20); !errors.Is(err, errOutOfFuel) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFunctionsKeepTheirMeaning(t *testing.T) {
	constant := func(n string) string { return sized("\x00\x41" + n + "\x0b") }
	indirect := func(slot string) string { return "\x41" + slot + "\x11\x01\x00\x6a" }
	module := udftest.Module(
		vec(1, "\x60\x01\x7f\x01\x7f", "\x60\x00\x01\x7f", "\x60\x00\x00"),
		vec(3, "\x00", "\x01", "\x01", "\x01", "\x02"),
		vec(4, "\x70\x00\x03"),
		vec(6, "\x7f\x01\x41\x00\x0b", "\x70\x00\xd2\x03\x0b"),
		vec(7, sized("f")+"\x00\x00"),
		[]byte{8, 1, 4}, // the start function
		vec(9, "\x00\x41\x00\x0b\x01\x01", "\x06\x00\x41\x01\x0b\x70\x01\xd2\x02\x0b", "\x03\x00\x01\x03"),
		vec(10,
			sized("\x00\x41\x02\x23\x01\x26\x00"+"\x23\x00"+indirect("\x00")+indirect("\x01")+indirect("\x02")+"\x0b"),
			constant("\x01"), constant("\x02"), constant("\x04"), sized("\x00\x41\x08\x24\x00\x0b")))
	if got, err := run(t, rewritten(t, module), 1, 0); got != 15 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}

func TestOperandsAreNotTakenForInstructions(t *testing.T) {
	calls := strings.Repeat("\x10\x03", 8)
	code := "\x44" + calls[:8] + "\x1a\x43" + calls[:4] + "\x1a" + "\x41\x10\x28\x02\x10\x1a" + // floats, a load
		"\x41\x00\xfd\x0c" + calls + "\xfd\x54\x00\x10\x03" + "\xfd\x16\x02" // v128.const, load8_lane, extract_lane_u
	if got, err := run(t, rewritten(t, program(code)), 0, 0); got != 0x10 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
}

// goLike returns a function as Go compiles one. It hashes the path that it takes, for 100 steps.
func goLike(random *rand.Rand) string {
	blocks := 2 + random.IntN(100)
	jump := func(depth int) string {
		return string(appendConstant(nil, uint64(random.IntN(blocks+2)))) + "\x21\x00\x0c" + string(rune(depth))
	}
	code := "\x03\x40" + strings.Repeat("\x02\x40", blocks) + "\x20\x00\x0e" + string(rune(blocks))
	for range blocks + 1 {
		code += string(rune(random.IntN(blocks)))
	}
	for open := blocks - 1; open >= 0; open-- {
		// hash = hash*31 + pc + open
		code += "\x0b\x20\x01\x41\x1f\x6c\x20\x00\x6a" + string(appendConstant(nil, uint64(open))) + "\x6a\x21\x01"
		// if ++steps > 100 { return hash }
		code += "\x20\x02\x41\x01\x6a\x22\x02\x41\xe4\x00\x4a\x04\x40\x20\x01\x0f\x0b"
		code += "\x20\x01\x41\x04\x71\x04\x40" + jump(open+1) + "\x0b"
		if random.IntN(2) == 0 {
			code += jump(open)
		}
	}
	return code + "\x0b\x20\x01"
}

func TestShortenedJumpsGoTheSameWay(t *testing.T) {
	for seed := range uint64(40) {
		code := goLike(rand.New(rand.NewPCG(seed, 0)))
		if string(shortenJumps([]byte(code+"\x0b"))) == code+"\x0b" {
			t.Fatalf("seed %d: nothing was shortened", seed)
		}
		want, _ := run(t, program(code), 0, seed%3)
		if got, err := run(t, rewritten(t, program(code)), 1, seed%3); got != want || err != nil {
			t.Errorf("seed %d: got %d, %v, want %d", seed, got, err, want)
		}
	}
}

func TestUnsupportedModulesAreRefused(t *testing.T) {
	for want, module := range map[string][]byte{
		"components":       []byte("\x00asm\x0d\x00\x01\x00"),
		"cut short":        program("\x41\x00")[:30],
		"damaged":          program("\x41\x00\x24\x00\x41\x00"), // it would set the fuel
		"instruction 0x12": program("\x12\x00"),
		"table.grow":       program("\xfc\x0f\x00"),
		"entries":          udftest.Module(vec(4, "\x70\x00\xff\xff\xff\x7f")),
		"locals":           udftest.Module(vec(10, sized("\x01\xff\xff\xff\x7f\x7f\x0b"))),
		"padded":           program("\xfd\x8c\x00"),
		"64-bit table":     udftest.Module(vec(4, "\x70\x04\x01")),
		"only functions":   udftest.Module(vec(2, sized("env")+sized("memory")+"\x02\x00\x01")),
	} {
		if _, err := Rewrite(module); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLaterTypesAreRefusedWhereverTheyStand(t *testing.T) {
	const reference = "\x63\x00" // (ref null 0)
	for place, module := range map[string][]byte{
		"a group":     udftest.Module(vec(1, "\x4e\x01\x60\x00\x00")),
		"a parameter": udftest.Module(vec(1, "\x60\x01"+reference+"\x00")),
		"a table":     udftest.Module(vec(4, reference+"\x00\x01")),
		"a global":    udftest.Module(vec(6, reference+"\x00\xd0\x70\x0b")),
		"an element":  udftest.Module(vec(9, "\x05"+reference+"\x00")),
		"a local":     udftest.Module(vec(10, sized("\x01\x01"+reference+"\x0b"))),
		"a loop":      program("\x03" + reference + "\x0c\x00\x0b\x00"),
		"padded":      program("\x03\xe3\x7f\x00\x0c\x00\x0b\x00"),
		"a select":    program("\x00\x1c\x01" + reference + "\x00"),
		"a null":      program("\xd0\x00\x00"),
	} {
		if _, err := Rewrite(module); err == nil || !strings.Contains(err.Error(), "it has the type") {
			t.Errorf("%s: got %v", place, err)
		}
	}
}

func FuzzRewrite(f *testing.F) {
	f.Add(program(goLike(rand.New(rand.NewPCG(1, 0)))))
	f.Add(program("\x03\x40\x02\x40\x20\x00\x0e\x00\x00\x0b\x41\x00\x21\x00\x0c\x00\x0b\x41\x00"))
	f.Fuzz(func(t *testing.T, module []byte) {
		if out, err := Rewrite(module); err == nil {
			if _, err := splitSections(out); err != nil {
				t.Errorf("the rewritten module's sections: %v", err)
			}
		}
	})
}
