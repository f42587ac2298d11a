package clickstream

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

// journeyJSON is what the bytes of a JourneyEvent say.
type journeyJSON struct {
	Device                          string    `json:"anonymous_id"`
	User                            string    `json:"user_id"`
	Time                            time.Time `json:"ts"`
	Type, URL, Referrer, SKU, Agent string
	Cents                           int64
}

// visitJourneys calls visit with each of a stream's first events.
func visitJourneys(t *testing.T, shape JourneyOptions, visit func(JourneyEvent, journeyJSON)) {
	t.Helper()
	j := NewJourneys(shape)
	for i := range 3000 {
		e := j.NextAt(options.Start.Add(time.Duration(i) * time.Second))
		var decoded journeyJSON
		if err := json.Unmarshal(e.Value, &decoded); err != nil {
			t.Fatalf("%s: %v", e.Value, err)
		}
		visit(e, decoded)
	}
	if len(j.away) > max(shape.Visitors+1, shape.People) {
		t.Errorf("%d people are remembered", len(j.away))
	}
}

func TestAJourneyEventsFieldsAgreeWithItsJSON(t *testing.T) {
	visitJourneys(t, JourneyOptions{Seed: 1, Visitors: 5}, func(e JourneyEvent, got journeyJSON) {
		want := journeyJSON{
			Device:   string(e.Key),
			Time:     e.Time,
			Type:     e.Type,
			URL:      shopURL + e.Page,
			Referrer: got.Referrer,
			Agent:    got.Agent,
			Cents:    e.Cents,
		}
		if e.LoggedIn {
			want.User = fmt.Sprint("u", e.User)
		}
		if e.Product != 0 {
			want.SKU = Catalog[e.Product-1].SKU
		}
		if got != want || e.Mobile != strings.Contains(got.Agent, "Mobile") {
			t.Fatalf("%s should say %+v, and have Mobile: %t", e.Value, want, e.Mobile)
		}
	})
}

func TestJourneysHaveLoginsSecondDevicesAndSharedOnes(t *testing.T) {
	seen := map[string]int{}
	lastOn := map[string]journeyJSON{} // each device's latest event
	personOn := map[string]int{}       // who caused that event
	deviceOf := map[int]string{}       // each person's latest device
	visitJourneys(t, JourneyOptions{Seed: 1, Visitors: 5}, func(e JourneyEvent, got journeyJSON) {
		last, deviceIsKnown := lastOn[got.Device]
		lastDevice, personIsKnown := deviceOf[e.User]
		stillLoggedIn := last.User == got.User && last.Type != "logout"
		if got.User != "" && got.Type != "login" && !stillLoggedIn {
			t.Fatalf("%+v has a user with no login, after %+v", got, last)
		}
		if deviceIsKnown && personOn[got.Device] != e.User && last.Type != "logout" {
			t.Fatalf("%+v is from another person with no logout, after %+v", got, last)
		}
		if got.Type == "purchase" && (last.Type != "checkout" || last.SKU != got.SKU || got.User == "") {
			t.Fatalf("%+v follows %+v", got, last)
		}

		seen[got.Type]++
		switch {
		case personIsKnown && lastDevice != got.Device:
			seen["another device"]++
		case deviceIsKnown && personOn[got.Device] != e.User:
			seen["a shared device"]++
		case last.Type == "purchase" && got.Type == "view":
			seen["a customer's return"]++
		case strings.Contains(got.Agent, "bot"):
			seen["a crawler"]++
		case strings.Contains(got.URL, "utm_campaign"):
			seen["a campaign"]++
		}
		lastOn[got.Device] = got
		personOn[got.Device] = e.User
		deviceOf[e.User] = got.Device
	})

	for _, what := range []string{
		"view", "add_to_cart", "checkout", "purchase", "login", "logout",
		"another device", "a shared device", "a customer's return", "a crawler", "a campaign",
	} {
		if seen[what] < 10 {
			t.Errorf("%s occurs %d times", what, seen[what])
		}
	}
}

func TestJourneysCanHaveManyProductsAndEverNewAgents(t *testing.T) {
	shape := JourneyOptions{Seed: 1, Visitors: 5, SKUs: 1_000_000, NewAgents: true}
	seenAgents := map[string]bool{}
	seenSKUs := map[string]bool{}
	visitJourneys(t, shape, func(e JourneyEvent, got journeyJSON) {
		if seenAgents[got.Agent] || e.Product > shape.SKUs {
			t.Fatalf("%s has an old agent, or an unknown product", e.Value)
		}
		seenAgents[got.Agent] = true
		seenSKUs[got.SKU] = true
	})
	if len(seenSKUs) < 1000 {
		t.Errorf("there are %d products", len(seenSKUs))
	}
}

func TestTheExampleTableIsTheCatalog(t *testing.T) {
	want := "sku,name,category,price\n"
	for _, p := range Catalog {
		want += fmt.Sprintf("%s,%s,%s,%d.%02d\n", p.SKU, p.Name, p.Category, p.Cents/100, p.Cents%100)
	}
	got, err := os.ReadFile("../../../examples/products.csv")
	if err != nil || string(got) != want {
		t.Errorf("the file should hold\n%s(%v)", want, err)
	}
}

func TestSoManyPeopleAllComeBack(t *testing.T) {
	const people = 20
	lastSeen := map[int]time.Time{}
	var end time.Time
	visitJourneys(t, JourneyOptions{Seed: 7, Visitors: 6, People: people}, func(e JourneyEvent, _ journeyJSON) {
		lastSeen[e.User] = e.Time
		end = e.Time
	})
	if len(lastSeen) != people {
		t.Errorf("%d people have come", len(lastSeen))
	}
	for person, seen := range lastSeen {
		if absence := end.Sub(seen); absence > 10*time.Minute {
			t.Errorf("person %d has been away for %s", person, absence)
		}
	}
}
