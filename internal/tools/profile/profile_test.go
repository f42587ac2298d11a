package profile

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sessionizer/sessionizer/internal/base/terminal"
	"github.com/sessionizer/sessionizer/internal/base/timetext"
	"github.com/sessionizer/sessionizer/internal/testbed"
	"github.com/sessionizer/sessionizer/internal/tools/eventfile"
	"github.com/sessionizer/sessionizer/internal/tools/replay/timesort"
)

var start = time.Date(2026, 3, 12, 10, 0, 0, 0, time.UTC)

// click is an event of a made-up shop.
type click struct {
	user int
	at   time.Time
}

// visits returns, in order of time, the clicks of 40 users who each come three times in two days.
func visits() (clicks []click) {
	random := rand.New(rand.NewPCG(1, 2))
	for visit := range 120 {
		at := start.Add(time.Duration(random.IntN(48*3600)) * time.Second)
		for range 5 {
			clicks = append(clicks, click{user: visit % 40, at: at})
			at = at.Add(time.Duration(1+random.IntN(60)) * time.Second)
		}
	}
	slices.SortStableFunc(clicks, func(a, b click) int { return a.at.Compare(b.at) })
	return clicks
}

// render writes a line for each click, in which words such as USER and TIME stand for values.
func render(template string, clicks []click) string {
	var text strings.Builder
	for i, c := range clicks {
		replacer := strings.NewReplacer(
			"USER", fmt.Sprint(1_000_000_000+c.user),
			"SERIAL", fmt.Sprint(1_700_000_000+i),
			"PRODUCT", fmt.Sprint(i*i%97),
			"LAND", []string{"DE", "FR", "US"}[c.user%3],
			"TIME", c.at.Format(time.RFC3339),
			"LATER", c.at.Add(1500*time.Millisecond).Format(time.RFC3339Nano),
			"ONCE", start.AddDate(-20, 0, -c.user).Format(time.RFC3339),
			"SECONDS", fmt.Sprint(c.at.Unix()),
			"DAYFIRST", c.at.Format("02/01/2006 15:04"),
			"MONTHFIRST", c.at.Format("1/2/2006 3:04:05 PM"),
			"DAY", c.at.Format(time.DateOnly),
			"DOTTED", c.at.Format("02.01.2006"),
			"CLOCK", c.at.Format("15:04"),
			"WORDED", c.at.Format("2 Jan 2006 15:04:05"),
			"LOGGED", c.at.Format("02/Jan/2006:15:04:05 -0700"),
		)
		text.WriteString(replacer.Replace(template) + "\n")
	}
	return text.String()
}

// run profiles some JSON Lines from a pipe, and returns the report and the error as well.
func run(t *testing.T, events string, options Options) (*Profile, string, error) {
	t.Helper()
	options.Now = start.AddDate(1, 0, 0).UnixMicro()
	options.Warn = func(message string) { t.Errorf("warning: %s", message) }
	files, err := eventfile.Find(nil, strings.NewReader(events), options.Warn)
	testbed.Must(t, err)

	p, err := Run(files, options)
	if p == nil {
		return nil, "", err
	}
	return p, strings.Join(strings.Fields(p.Report(nil, WidestColumns)), " "), err
}

func TestTheKeyAndTheTimeAreFound(t *testing.T) {
	for _, c := range []struct{ template, key, time, says string }{
		{`{"event_id":"SERIAL","country":"LAND","user_id":"USER","ts":"TIME"}`, "user_id", "ts", "event_id no value"},
		{`{"birth_date":"ONCE","customerId":USER,"seen":"TIME"}`, "customerId", "seen", "a date of birth"},
		{`{"a":"ONCE","b":"PRODUCT","c":"LAND","d":"SERIAL-","e":"uUSER","f":"TIME"}`, "e", "f", "in bursts"},
		{`{"id":SERIAL,"user":{"id":USER,"created_at":"ONCE"},"meta":{"at":SECONDS}}`, "user.id", "meta.at", "seconds"},
		{`{"received_at":"LATER","event_time":"TIME","USERID":1,"who":"uUSER"}`, "who", "event_time", "of delivery"},
		{`{"user_agent":"aPRODUCT","device":"LAND","ip":"10.0.USER","t":SECONDS000}`, "ip", "t", "epoch milliseconds"},
		{`{"session_id":"sUSER","visitorid":"USER","when":"SECONDS000000"}`, "visitorid", "when", "epoch microseconds"},
		{`{"price":PRODUCT.5,"k":"uUSER","x":SECONDS000000000}`, "k", "x", "epoch nanoseconds"},
		{`{"user_pseudo_id":"USER.1772359201","n":"PRODUCT","ts":"TIME"}`, "user_pseudo_id", "ts", "like a person"},
		{`{"signup_time":"ONCE","date":"DAY","time":"CLOCK","user":USER}`, "user", "date+time", "date || ' ' || time"},
		{`{"date":"DAY","length":"CLOCK","created_at":"TIME","user":USER}`, "user", "created_at", "in two columns"},
		{`{"Uhrzeit":"CLOCK","Datum":"DOTTED","Kunde":"uUSER"}`, "Kunde", "Datum+Uhrzeit", "%d.%m.%Y %H:%M"},
		{`{"user":USER,"ts":SECONDS.25}`, "user", "ts", "epoch seconds"},
		{`{"user":USER,"date":"DAYFIRST"}`, "user", "date", "SESSIONIZER_TIME_FORMAT=\"%d/%m/%Y %H:%M\""},
		{`{"user":USER,"date":"MONTHFIRST"}`, "user", "date", "%m/%d/%Y %I:%M:%S %p"},
		{`{"user":USER,"date":"WORDED"}`, "user", "date", "%d %b %Y %H:%M:%S"},
		{`{"user":USER,"date":"LOGGED"}`, "user", "date", "%d/%b/%Y:%H:%M:%S %z"},
		{`{"sentAt":"LATER","batch":[{"userId":USER,"timestamp":"TIME"}]}`, "batch[].userId", "batch[].timestamp", "UNNEST"},
		{`{"created_at":"TIME","user":USER,"items":[{"time":"LATER"}]}`, "user", "created_at", "in an array"},
	} {
		p, report, err := run(t, render(c.template, visits()), Options{})
		if err != nil || p.key.field.name() != c.key || p.time.field.name() != c.time {
			t.Errorf("%s gives %v: %s", c.template, err, report)
		}
		testbed.Mentions(t, report, c.says)
	}
}

func TestWhatCannotBeProfiledGetsAMessage(t *testing.T) {
	clicks := visits()
	for _, c := range []struct {
		events  string
		options Options
		says    string
	}{
		{events: "", says: "stdin has no events"},
		{events: "{}\n", says: "the events have no values"},
		{events: "{oops\n", says: "no record could be read as an event; the first is stdin, line 1"},
		{events: render(`{"user":USER,"dob":"ONCE","id":SERIAL}`, clicks), says: "time; the fields are user, dob, id"},
		{events: `{"user":1,"time":"46083.2927"}`, says: "a spreadsheet's count of days"},
		{events: `{"user":1,"day":"2026-03-01"}`, says: "%Y-%m-%d reads dates"},
		{events: `{"user":1,"at":"01/03/2026 10:00"}`, says: "'%d/%m/%Y %H:%M' or to '%m/%d/%Y %H:%M'"},
		{events: render(`{"id":SERIAL,"country":"LAND","ts":"TIME"}`, clicks), says: "no field looks like a key"},
		{render(`{"id":SERIAL,"ts":"TIME"}`, clicks), Options{Key: "id"}, "no value of id repeats"},
		{`{"user":1,"ts":1}`, Options{Key: "usr"}, "no event has a value in usr; did you mean user?"},
		{`{"user":"a","ts":1}`, Options{Time: "user"}, "no value of user reads as a time"},
		{"{\"user\":1}\n{\"user\":1}\n{\"ts\":1}", Options{}, "no event has both"},
		{strings.Repeat(`{"user":1,"ts":"2099-01-01T00:00:00Z"}`+"\n", 2), Options{MaxFuture: 1}, "ahead of the clock"},
	} {
		_, _, err := run(t, c.events, c.options)
		testbed.Mentions(t, fmt.Sprint(err), c.says)
	}
}

func TestEventsThatAreLeftOutAreCounted(t *testing.T) {
	events := render(`{"user":USER,"ts":"TIME"}`, visits()) + `{"user":1,"ts":"soon"}
{"user":1,"ts":"2099-01-01T00:00:00Z"}
{"user":"","ts":1}
{"ts":1}
{"user":
`
	_, report, err := run(t, events, Options{MaxFuture: timetext.Hour})
	testbed.Must(t, err)
	testbed.Mentions(t, report, "600 events from", "2 events with no key", "1 event with no readable time",
		"1 event too far ahead", "1 bad record (the first is stdin, line 605")
}

func TestTheReportFitsANarrowTerminal(t *testing.T) {
	clicks := visits()
	slices.Reverse(clicks)
	p, _, err := run(t, render(`{"user":USER,"original_timestamp":"DAYFIRST"}`, clicks), Options{})
	testbed.Must(t, err)

	for _, columns := range []int{70, 80} {
		report, _, _ := strings.Cut(p.Report(nil, columns), "A query to start from")
		testbed.Mentions(t, report, "█", "<- suggested")
		for line := range strings.SplitSeq(report, "\n") {
			if terminal.Width(line) > columns {
				t.Errorf("%q is wider than %d columns", line, columns)
			}
		}
	}
}

func TestTheOrderIsNamed(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	delayEach := func(clicks []click, every int, delay time.Duration) {
		for i := every; i < len(clicks); i += every {
			clicks[i].at = clicks[i-1].at.Add(-delay)
		}
	}

	for says, rearrange := range map[string]func([]click){
		"are in order of time": func([]click) {},
		"sorted backwards":     slices.Reverse[[]click],
		"sorted by key": func(c []click) {
			slices.SortStableFunc(c, func(a, b click) int { return cmp.Compare(a.user, b.user) })
		},
		"in no order": func(c []click) {
			sorted := slices.Clone(c)
			for to, from := range random.Perm(len(c)) {
				c[to] = sorted[from]
			}
		},
		"but for 1 jump back":                 func(c []click) { c[10].at = c[10].at.AddDate(0, 1, 0) },
		"WATERMARK_DELAY=40s takes them all.": func(c []click) { delayEach(c, 10, 40*time.Second) },
		"WATERMARK_DELAY=1h takes them all,":  func(c []click) { delayEach(c, 10, time.Hour) },
		"ALLOWED_LATENESS=3h":                 func(c []click) { delayEach(c, 200, 3*time.Hour) },
	} {
		clicks := visits()
		rearrange(clicks)
		_, report, err := run(t, render(`{"user":USER,"ts":"TIME"}`, clicks), Options{})
		testbed.Must(t, err)
		testbed.Mentions(t, report, says)
	}
}

func TestTheGapFollowsThePauses(t *testing.T) {
	const second = timetext.Second
	for _, c := range []struct {
		lengths     []int64
		least, most int64
	}{
		{[]int64{5 * second, 20 * second, 40 * second, timetext.Day}, customaryGap, customaryGap},
		{[]int64{second / 2, second / 2, 6 * timetext.Minute}, second, 5 * timetext.Minute},
		{[]int64{timetext.Hour, timetext.Hour, 10 * timetext.Day}, 2 * timetext.Hour, 7 * timetext.Day},
		{[]int64{timetext.Hour}, 2 * timetext.Hour, 2 * timetext.Hour},
		{[]int64{second}, customaryGap, customaryGap},
	} {
		var p pauses
		for _, length := range slices.Repeat(c.lengths, leastPauses) {
			p.lengths.add(length)
		}
		if gap := edges[p.suggestGap().edge]; gap < c.least || gap > c.most {
			t.Errorf("the pauses %v give the gap %s", c.lengths, durationText(gap))
		}
	}
}

func TestTheSessionsAreExactThroughManyRunsOfTheSorter(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	timesByKey := map[string][]int64{}
	var events strings.Builder
	for range 10_000 {
		// Half of the events have one key, and the others differ only after the bytes that are kept.
		key := "huge"
		if random.IntN(2) == 0 {
			key = strings.Repeat("k", keptKeyBytes) + fmt.Sprint(random.IntN(1500))
		}
		at := start.Unix() + random.Int64N(20_000)
		timesByKey[key] = append(timesByKey[key], at*timetext.Second)
		fmt.Fprintf(&events, `{"user":%q,"ts":%d}`+"\n", key, at)
	}

	p, report, err := run(t, events.String(), Options{SortLimits: timesort.Limits{RunBytes: 1, OpenRuns: 2}})
	testbed.Must(t, err)
	for edge, gap := range edges {
		var want int64
		for _, times := range timesByKey {
			slices.Sort(times)
			for i := range times {
				if i == 0 || times[i]-times[i-1] >= gap {
					want++
				}
			}
		}
		if got := p.measured.pauses.sessions(edge); got != want {
			t.Errorf("the gap %s gives %d sessions, and not %d", durationText(gap), got, want)
		}
	}
	testbed.Mentions(t, report, fmt.Sprintf("Busiest of %s keys huge %s events",
		humanize.Comma(int64(len(timesByKey))), humanize.Comma(int64(len(timesByKey["huge"])))))
	if !regexp.MustCompile(`about 1,[45]00 values`).MatchString(report) {
		t.Errorf("%d keys are not estimated in %s", len(timesByKey), report)
	}
}

func TestTheFieldsAreBounded(t *testing.T) {
	var members []string
	for i := range 2 * maxFields {
		members = append(members, fmt.Sprintf(`"f%d":1`, i))
	}
	many := strings.Join(members, ",")

	p, report, err := run(t, render(`{"seen":{`+many+`},"user":1,"ts":"TIME"}`, visits()[:2]), Options{})
	testbed.Must(t, err)
	testbed.Mentions(t, report, "too many fields")
	if len(p.survey.fields) != maxMembers+3 {
		t.Errorf("a nested object leaves %d fields", len(p.survey.fields))
	}

	p, _, err = run(t, render(`{`+many+`,"user":1,"ts":"TIME"}`, visits()[:2]), Options{Key: "user", Time: "ts"})
	testbed.Must(t, err)
	if len(p.survey.fields) != maxFields+2 {
		t.Errorf("a wide event leaves %d fields", len(p.survey.fields))
	}
}
