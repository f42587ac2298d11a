//go:build linux

package main

import "testing"

func TestTheModelLinksAClickToTheNearestUserThatNoLogoutPartsFromIt(t *testing.T) {
	const minute = 60_000
	clicks := []journeyClick{
		{millis: 0},           // further than the lookback from the login
		{millis: 10 * minute}, // exactly the lookback from it
		{millis: 40 * minute, user: 1},
		{millis: 45 * minute}, // as near to either user
		{millis: 46 * minute},
		{millis: 50 * minute, user: 2, eventType: "logout"},
		{millis: 51 * minute},
		{millis: 60 * minute, user: 3},
		{millis: 600 * minute, eventType: "logout"},
		{millis: 601 * minute, user: 4},
	}
	for i, want := range []int{0, 1, 1, 1, 2, 2, 3, 3, 3, 4} {
		if got := linkedUser(clicks, i); got != want {
			t.Errorf("click %d has the user %d, not %d", i, got, want)
		}
	}
}
