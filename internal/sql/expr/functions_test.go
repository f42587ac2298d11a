package expr

import (
	"strings"
	"testing"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
)

const sunday = `"2026-03-01T10:20:30.5Z"`

// examples holds calls of every function. The arguments are a JSON array without its brackets. The result is JSON,
// followed by the concern of any Loss.
var examples = []struct{ function, args, want string }{
	{"+", `0.1,"0.2"`, `0.3`},
	{"+", `9223372036854775807,1`, `9223372036854775808`},
	{"+", `"2026-02-28",1`, `"2026-03-01T00:00:00Z"`},
	{"+", `"x",1`, `null not_a_number`},
	{"+", `null,1`, `null`},
	{"-", sunday + `,"2026-03-01T10:20:00Z"`, `30.5`},
	{"-", sunday + `,30`, `"2026-03-01T10:20:00.5Z"`},
	{"*", `-1,-9223372036854775808`, `9223372036854775808`},
	{"/", `1,4`, `0.25`},
	{"/", `1,0`, `null`},
	{"%", `-7,2`, `-1`},
	{"NEGATE", `1.50`, `-1.5`},

	{"=", `"007",7`, `true`},
	{"<>", `"007","7"`, `true`},
	{"<", `"9","10"`, `true`},
	{"<", `"x",1`, `null not_a_number`},
	{"<=", `1,1`, `true`},
	{">", `1,1`, `false`},
	{">=", `1,1`, `true`},
	{"IS DISTINCT FROM", `null,null`, `false`},
	{"IN", `1,2,null`, `null`},
	{"IN", `9.0,1,2,3,4,5,6,7,8,9`, `true`},
	{"IN", `"9",1,2,3,4,5,6,7,8,9`, `true`},
	{"IN", `"j","a","b","c","d","e","f","g","h","i"`, `false`},
	{"nullif", `1,1`, `null`},
	{"least", `null,10,9`, `9`},
	{"greatest", `null,10,9`, `10`},

	{"AND", `null,false`, `false`},
	{"AND", `null,true`, `null`},
	{"OR", `null,true`, `true`},
	{"NOT", `"maybe"`, `null not_a_boolean`},
	{"IS NULL", `null`, `true`},
	{"IS TRUE", `null`, `false`},
	{"IS FALSE", `0`, `true`},
	{"CASE", `false,1,true,2,3`, `2`},
	{"if", `null,1`, `null`},
	{"coalesce", `null,2,3`, `2`},
	{KeepNull, `1`, `1`},
	{RestoreNull, `1`, `1`},

	{"BIGINT", `"2.5"`, `3`},
	{"BIGINT", `1e30`, `null out_of_range`},
	{"DOUBLE", `"1.50"`, `1.5`},
	{"DECIMAL", `1.005,4,2`, `1.01`},
	{"DECIMAL", `100,4,2`, `null out_of_range`},
	{"BOOLEAN", `"TRUE"`, `true`},
	{"VARCHAR", `12345,3`, `"123"`},

	{"abs", `"-1.5"`, `1.5`},
	{"sign", `-3`, `-1`},
	{"round", `1250,-2`, `1300`},
	{"trunc", `-19.999,2`, `-19.99`},
	{"floor", `-1.5`, `-2`},
	{"ceil", `1.1`, `2`},
	{"mod", `5.5,2`, `1.5`},
	{"power", `2,10`, `1024`},
	{"atan2", `0,1`, `0`},
	{"log", `2,8`, `3`},
	{"log10", `1000`, `3`},
	{"log10", `"x"`, `null not_a_number`},
	{"log2", `8`, `3`},
	{"ln", `0`, `null`},
	{"exp", `0`, `1`},
	{"sqrt", `9`, `3`},
	{"sin", `0`, `0`},
	{"cos", `0`, `1`},
	{"tan", `0`, `0`},
	{"asin", `1`, `1.5707963267948966`},
	{"acos", `1`, `0`},
	{"atan", `1`, `0.7853981633974483`},
	{"radians", `180`, `3.141592653589793`},
	{"degrees", `3.141592653589793`, `180`},
	{"pi", ``, `3.141592653589793`},

	{"||", `"a",null`, `null`},
	{"concat", `"a",null,1`, `"a1"`},
	{"concat_ws", `"-","a",null,1`, `"a-1"`},
	{"lower", `"ÉA"`, `"éa"`},
	{"upper", `"éa"`, `"ÉA"`},
	{"reverse", `"éa"`, `"aé"`},
	{"md5", `""`, `"d41d8cd98f00b204e9800998ecf8427e"`},
	{"sha256", `""`, `"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"`},
	{"from_base64", `"Pz8-"`, `"??>"`},
	{"chr", `233`, `"é"`},
	{"length", `"éa"`, `2`},
	{"trim", `" a "`, `"a"`},
	{"ltrim", `"xax","x"`, `"ax"`},
	{"rtrim", `"xax","x"`, `"xa"`},
	{"starts_with", `"abc","a"`, `true`},
	{"ends_with", `"abc","a"`, `false`},
	{"contains", `"abc","b"`, `true`},
	{"strpos", `"éab","b"`, `3`},
	{"substring", `"éabc",-3,2`, `"ab"`},
	{"left", `"éabc",-1`, `"éab"`},
	{"right", `"éabc",1`, `"c"`},
	{"lpad", `"a",4,"xy"`, `"xyxa"`},
	{"rpad", `"a",2`, `"a "`},
	{"rpad", `"a",99999999`, `null too_long`},
	{"split_part", `"a/b/c","/",-1`, `"c"`},
	{"replace", `"aba","a","x"`, `"xbx"`},

	{"LIKE", `"abab%c","%ab!%_","!"`, `true`},
	{"ILIKE", `"Abc","a%"`, `true`},
	{"regexp_like", `"A","^a$","i"`, `true`},
	{"regexp_extract", `"id=42","=(\\d+)",1`, `"42"`},
	{"regexp_replace", `"a1b2","(\\d)","$\\1","g"`, `"a$1b$2"`},

	{"url_scheme", `"HTTPS://a.example"`, `"https"`},
	{"url_host", `"//user@A.example:80/x"`, `"a.example"`},
	{"url_domain", `"https://WWW.Shop.co.uk.:8443/x"`, `"shop.co.uk"`},
	{"url_domain", `"http://192.0.2.1/"`, `null`},
	{"url_path", `"https://a.example/100%?q"`, `"/100%"`},
	{"url_query", `"/x?q=1#f"`, `"q=1"`},
	{"url_fragment", `"/x?q=1#f"`, `"f"`},
	{"url_port", `"https://a.example:8443"`, `8443`},
	{"url_param", `"/x?p=1&q=a+b","q"`, `"a b"`},
	{"url_decode", `"a%ff"`, `"a%ff"`},
	{"url_encode", `"a&b"`, `"a%26b"`},

	{"user_agent", `"curl/8.5.0"`, `{"browser":null,"os":null,"device":null,"bot":true}`},
	{"user_agent", `""`, `null`},
	{"traffic_source", `null,null`, `{"source":"(direct)","medium":"(none)","campaign":null,"channel":"Direct"}`},
	{"traffic_source", `"/?gclid=1&utm_campaign=%22A%22",null`,
		`{"source":"google","medium":"cpc","campaign":"\"A\"","channel":"Paid Search"}`},
	{GeoIP, `"10.0.0.1"`, `null`},
	{GeoIP, `"localhost"`, `null not_an_address`},
	{"ip_in_range", `"::ffff:10.1.2.3","10.0.0.0/8"`, `true`},
	{"ip_in_range", `"2001:db8::1","10.0.0.0/8"`, `false`},
	{"ip_in_range", `"10.1.2","10.0.0.0/8"`, `null not_an_address`},
	{"ip_in_range", `"10.1.2.3",null`, `null`},

	{"TIMESTAMP", sunday + `,0`, `"2026-03-01T10:20:30Z"`},
	{"TIMESTAMP", `"soon"`, `null not_a_time`},
	{"strptime", `"01.03.2026","%d.%m.%Y","Europe/Paris"`, `"2026-02-28T23:00:00Z"`},
	{"to_timestamp", `1500,"unix_ms"`, `"1970-01-01T00:00:01.5Z"`},
	{AtTimeZone, `"2026-03-01 10:00:00","Asia/Tokyo"`, `"2026-03-01T01:00:00Z"`},

	{"DATE", sunday + `,"-11:00"`, `"2026-02-28"`},
	{"strftime", sunday + `,"%H:%M","Asia/Kolkata"`, `"15:50"`},
	{"date_trunc", `"week",` + sunday, `"2026-02-23T00:00:00Z"`},
	{"date_part", `"isodow",` + sunday, `7`},
	{"date_diff", `"months","2026-02-28",` + sunday, `1`},
	{"year", sunday, `2026`},
	{"quarter", sunday, `1`},
	{"month", sunday, `3`},
	{"week", sunday, `9`},
	{"day", sunday, `1`},
	{"dayofweek", sunday, `0`},
	{"dayofyear", sunday, `60`},
	{"hour", sunday + `,"Europe/Paris"`, `11`},
	{"minute", sunday, `20`},
	{"second", sunday, `30`},
	{"epoch", sunday, `1772360430.5`},
	{"epoch_ms", sunday, `1772360430500`},
	{"epoch_us", sunday, `1772360430500000`},

	{"parse_json", `"{\"a\": 1}"`, `{"a":1}`},
	{Array, `1.50,"a\"b",null,true,{},18446744073709551616`, `[1.50,"a\"b",null,true,{},18446744073709551616]`},
	{Array, ``, `[]`},
	{Element, `[1,2,3],-1`, `3`},
	{Element, `[1,2,3],-4`, `null`},
	{Element, `[1,2,3],"1"`, `2`},
	{Element, `[1,2,3],0.5`, `null out_of_range`},
	{Element, `[1,2,3],"x"`, `null not_a_number`},
	{Element, `"[1]",-1`, `null not_an_array`},
	{Element, `"[1]",0`, `null`},
	{Element, `{"7":1},7`, `1`},
	{Row, `1.50,null,"a"`, `"\"1.5\",,\"a\","`},
	{Object, ``, `{}`},
	{"to_json", `"a\"b"`, `"\"a\\\"b\""`},
	{"to_json", `{"k":[1]}`, `"{\"k\":[1]}"`},
	{"split", `"a,\",",","`, `["a","\"",""]`},
	{"split", `"é😀",""`, `["é","😀"]`},
	{"split", `"a,b",null`, `["a,b"]`},
	{"split", `null,","`, `null`},
	{"list_distinct", `[3,null,1,3.0,"é","\u00e9",{"a":1,"b":2},{"b":2,"a":1}]`, `[3,1,"é",{"a":1,"b":2}]`},
	{"list_distinct", `"a,b"`, `null not_an_array`},
	{"list_sort", `[10,null,9,"a"]`, `[9,10,"a",null]`},
	{"list_concat", `[1],null,[],[[2]]`, `[1,[2]]`},
	{"list_concat", `[1],2`, `null not_an_array`},
	{"||", `[1],[2]`, `[1,2]`},
	{"concat", `[1],null,[2]`, `[1,2]`},
	{"length", `[1,null]`, `2`},
	{"contains", `["ab"],"a"`, `false`},
	{"array_length", `[1,null]`, `2`},
	{"array_contains", `[null,"1"],1`, `true`},
	{"array_to_string", `[1,null,"a"],"-"`, `"1-a"`},

	{Steps, `true,false,null,"true"`, `9`},
	{"collapse_repeats", `["a","a","b","a"]`, `["a","b","a"]`},

	{"WINDOW", `0,1000000`, `{"start":"1970-01-01T00:00:00Z","end":"1970-01-01T00:00:01Z"}`},
	{"WINDOW_ID", `"0",81000000`, `"1f22d2ed33f1d5eea7ffb2df69fa7d54"`},
	{"MEMBER", `{"a":1},"a"`, `1`},
	{"ELEMENT", `[1,2],1`, `2`},
}

func mustCall(t testing.TB, name string, args ...*Expr) *Expr {
	t.Helper()
	e, err := Call(name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// valuesOf reads a JSON array without its brackets.
func valuesOf(list string) (values []value.Value) {
	for _, text := range format.Parts("[" + list + "]") {
		values = append(values, format.ValueOf(text))
	}
	return values
}

func constantsOf(list string) (constants []*Expr) {
	for _, v := range valuesOf(list) {
		constants = append(constants, Constant(v))
	}
	return constants
}

// evalRow evaluates an expression for one row with one input, and describes the result as the examples do.
func evalRow(e *Expr, input value.Value) string {
	inputs := column.New(1)
	inputs[0].Append(input)

	var scope Scope
	evaluator := scope.NewEvaluator(e)
	scope.Begin(1)
	text := string(evaluator.Eval(inputs, 1).At(0).AppendJSON(nil)) + " " + string(e.Lost)
	for _, loss := range scope.Losses() {
		text += string(loss.Concern)
	}
	return strings.TrimSuffix(text, " ")
}

func TestEveryFunctionHasAnExample(t *testing.T) {
	shown := map[string]bool{}
	for _, c := range examples {
		shown[c.function] = true
	}
	for name := range functions {
		if !shown[name] {
			t.Errorf("%s has none", name)
		}
	}
}

func TestExamplesHoldWhetherFoldedOrEvaluated(t *testing.T) {
	for _, c := range examples {
		folded := mustCall(t, c.function, constantsOf(c.args)...)
		if got := evalRow(folded, value.Null); got != c.want {
			t.Errorf("%s(%s) is folded to %s, want %s", c.function, c.args, got, c.want)
		}

		// One argument now comes from the row: the time, in a function that takes a unit first.
		args := constantsOf(c.args)
		if len(args) == 0 {
			continue
		}
		varying := functions[c.function].timeAt
		input, _ := args[varying].Value()
		args[varying] = Input(0, "x")
		if got := evalRow(mustCall(t, c.function, args...), input); got != c.want {
			t.Errorf("%s(%s) is evaluated as %s, want %s", c.function, c.args, got, c.want)
		}
	}
}

func TestWrongCallsAreRefused(t *testing.T) {
	for _, c := range []struct{ function, args, want string }{
		{"nope", ``, "unknown function nope"},
		{"len", `1,2`, "length takes 1 argument, not 2"},
		{"round", ``, "round takes 1 to 2 arguments, not 0"},
		{"concat", ``, "concat takes 1 or more arguments, not 0"},
		{"LIKE", `"a","a","ab"`, "ESCAPE takes one character"},
		{"regexp_like", `"a",null`, "the pattern must be a constant"},
		{"regexp_like", `"a","a","x"`, "the flags are g, i, m and s"},
		{"regexp_extract", `"a","(a)",2`, "the group must be a constant from 0 to 1"},
		{"regexp_replace", `"a","a","\\1"`, "the pattern has no group 1"},
		{"ip_in_range", `"10.0.0.1","10.0.0.0/33"`, `"10.0.0.0/33" is no range of IP addresses`},
		{"date_trunc", `"fortnight",0`, `the unit "fortnight" is none of day, hour`},
		{"hour", `0,"Mars/Olympus"`, `unknown time zone "Mars/Olympus"`},
	} {
		if _, err := Call(c.function, constantsOf(c.args)...); err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%s(%s) gives %v, want %q", c.function, c.args, err, c.want)
		}
	}
}

func TestTextFunctionsSeeTheBytesOfABinaryKey(t *testing.T) {
	x := Input(0, "x")
	key := value.FromBytes("\xffab")
	if got := evalRow(mustCall(t, "right", x, Constant(value.Int(2))), key); got != `"ab"` {
		t.Errorf("the last two characters are %s", got)
	}
	if got := evalRow(mustCall(t, "left", x, Constant(value.Int(2))), key); got != `"ff61"` {
		t.Errorf("the first two characters are %s", got)
	}
}

func TestResultsKeepTheFlagOfLostBytes(t *testing.T) {
	broken := Constant(value.FromUTF8("a\xff"))
	one := Constant(value.Int(1))
	for e, want := range map[*Expr]bool{
		mustCall(t, "right", broken, one): true,
		mustCall(t, "left", broken, one):  false,
		mustCall(t, "md5", broken):        true,
	} {
		if v, _ := e.Value(); v.IsRepaired() != want {
			t.Errorf("the flag of %s is not %v", e, want)
		}
	}
}
