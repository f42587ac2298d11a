package expr

import (
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/sessionizer/sessionizer/internal/data/column"
	"github.com/sessionizer/sessionizer/internal/data/value"
	"github.com/sessionizer/sessionizer/internal/format"
	"github.com/sessionizer/sessionizer/internal/sql/web"
	"github.com/sessionizer/sessionizer/internal/sql/web/webtest"
)

func loadedGeoIP(t testing.TB) *web.GeoIP {
	records := map[string]mmdbtype.Map{
		"192.0.2.0/24":  webtest.City("GB", "England", "London", "Europe/London"),
		"2001:db8::/32": webtest.Country("JP"),
	}
	database := &web.GeoIP{}
	if err := database.Load(webtest.Database(t, "GeoLite2-City", records)); err != nil {
		t.Fatal(err)
	}
	return database
}

func memberOf(t testing.TB, object *Expr, name string) *Expr {
	return mustCall(t, "MEMBER", object, Constant(value.String(name)))
}

func TestGeoIPLosesOnlyWhatIsNoAddress(t *testing.T) {
	place := mustCall(t, GeoIP, inputX).WithGeoIP(loadedGeoIP(t))
	inputs := inputsOf(`"192.0.2.1:80","2001:db8::1","10.0.0.1",null,"nowhere"`)
	for e, want := range map[*Expr]string{
		memberOf(t, place, "city"): `"London",null,null,null,null`,
		place: `{"country":"GB","region":"England","city":"London","time_zone":"Europe/London"},` +
			`{"country":"JP","region":null,"city":null,"time_zone":null},null,null,null`,
	} {
		var scope Scope
		got := evalBatch(&scope, scope.NewEvaluator(e), inputs)
		if losses := scope.Losses(); got != want || len(losses) != 1 || losses[0].Row != 4 || losses[0].Of != e {
			t.Errorf("%s gives %s with the losses %+v, want %s", e, got, losses, want)
		}
	}
}

func TestARangeMayComeFromTheRow(t *testing.T) {
	var scope Scope
	evaluator := scope.NewEvaluator(mustCall(t, "ip_in_range", inputX, inputY))
	got := evalBatch(&scope, evaluator, inputsOf(`"10.0.0.1","10.0.0.1","10.0.0.1"`, `"10.0.0.0/8","::/0","10/8"`))
	if losses := scope.Losses(); got != `true,false,null` || len(losses) != 1 || losses[0].Value.Text != "10/8" {
		t.Errorf("the batch gives %s with the losses %+v", got, losses)
	}
}

func TestAnObjectIsComputedOnceForEachRowThatNeedsIt(t *testing.T) {
	var seen []string
	object := mustCall(t, "user_agent", inputX)
	object.call.newBatch = packing(func() objectKernel {
		return func(packed packedObject, args []value.Value) packedObject {
			seen = append(seen, args[0].Clone().Text)
			return packed.text(args[0].Text).text("").text("tv").boolean(true)
		}
	}).newBatch

	guarded := mustCall(t, "if", inputY, memberOf(t, object, "browser"))
	e := mustCall(t, "concat", guarded, memberOf(t, object, "device"), memberOf(t, object, "bot"))
	var scope Scope
	got := evalBatch(&scope, scope.NewEvaluator(e), inputsOf(`"a","b"`, `false,true`))
	if got != `"tvtrue","btvtrue"` || !slices.Equal(seen, []string{"b", "a"}) {
		t.Errorf("the batch gives %s, with calls for %v", got, seen)
	}
}

func TestAnUnknownMemberIsRefused(t *testing.T) {
	agent := mustCall(t, "user_agent", inputX)
	const want = "the result of user_agent has only the members browser, os, device, bot"
	for _, step := range []format.Step{{Name: "brwser"}, {IsIndex: true}} {
		if err := agent.CheckStep(step); err == nil || err.Error() != want {
			t.Errorf("%+v gives the error %v", step, err)
		}
	}
	if agent.CheckStep(format.Step{Name: "os"}) != nil || inputX.CheckStep(format.Step{Name: "any"}) != nil {
		t.Error("a sound step is refused")
	}
}

func TestAMemberKeepsTheFlagOfLostBytes(t *testing.T) {
	traffic := mustCall(t, "traffic_source", inputX, Constant(value.Null))
	const url = "?utm_source=a\xff&utm_medium=b"
	for _, input := range []value.Value{value.FromUTF8(url), value.FromBytes(url)} {
		for member, want := range map[string]bool{"source": true, "medium": false} {
			inputs := column.New(1)
			inputs[0].Append(input)
			var scope Scope
			evaluator := scope.NewEvaluator(memberOf(t, traffic, member))
			scope.Begin(1)
			if got := evaluator.Eval(inputs, 1).At(0); got.IsNull() || got.IsRepaired() != want {
				t.Errorf("the %s of %+v is %+v", member, input, got)
			}
		}
	}
}

// The model of a member is what the JSON of the whole object holds.
func FuzzWebFunctionsGiveValuesOfTheirTypes(f *testing.F) {
	f.Add("Mozilla/5.0 (Linux; Android 14; AFTS (2)) Chrome/124.0 Mobile (compatible; +http://a.example)", "-")
	f.Add("https://a.shop.co.uk/?utm_source=%22a%5C&utm_campaign=eshop#?gclid=1", "https://www.bücher.de.:80/")
	f.Add("shop.example/?fbclid=1", "android-app://com.google.android.gm")
	f.Add("10.0.0.1, [::ffff:192.0.2.1]:80", "::ffff:10.0.0.0/104")

	var scope Scope
	members := map[*Evaluator][]*Evaluator{}
	for _, e := range []*Expr{
		mustCall(f, "user_agent", inputX),
		mustCall(f, "traffic_source", inputX, inputY),
		mustCall(f, GeoIP, inputX).WithGeoIP(loadedGeoIP(f)),
		mustCall(f, "url_domain", inputY),
		mustCall(f, "ip_in_range", inputX, inputY),
	} {
		var evaluators []*Evaluator
		for _, member := range e.Type.Members {
			evaluators = append(evaluators, scope.NewEvaluator(memberOf(f, e, member.Name)))
		}
		members[scope.NewEvaluator(e)] = evaluators
	}

	f.Fuzz(func(t *testing.T, x, y string) {
		for _, read := range []func(string) value.Value{value.FromUTF8, value.FromBytes} {
			inputs := column.New(2)
			inputs[0].Append(read(x))
			inputs[1].Append(read(y))
			scope.Begin(1)

			for evaluator, ofMembers := range members {
				e := evaluator.expr
				whole := evaluator.Eval(inputs, 1).At(0)
				if !hasType(whole, e.Type) || !utf8.ValidString(whole.Text) {
					t.Errorf("%s gives %+v", e, whole)
				}
				for i, member := range e.Type.Members {
					got := ofMembers[i].Eval(inputs, 1).At(0)
					want := format.Enter(whole, format.Step{Name: member.Name})
					if !hasType(got, member.Type) || got.Kind != want.Kind || got.String() != want.String() {
						t.Errorf("the %s of %s is %+v, in %s", member.Name, e, got, whole.Text)
					}
				}
			}
		}
	})
}
