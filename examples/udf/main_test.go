package main

import (
	"testing"
	"time"

	"github.com/sessionizer/sessionizer/guest"
)

// A guest's functions are tested as plain Go.
func TestEachFunctionGivesItsValue(t *testing.T) {
	text := guest.String
	null := guest.Null()
	ten := guest.Time(time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC))
	taggedURL := text("/?utm_source=a%22b&x=1&utm_medium=mail")

	for i, c := range []struct {
		call func([]guest.Value) (guest.Value, error)
		args []guest.Value
		want guest.Value
	}{
		{visitorKey, []guest.Value{text(" Ada+shop@Example.com")}, text("ada@example.com")},
		{visitorKey, []guest.Value{null, text(" "), text("Device-7")}, text("device-7")},
		{visitorKey, []guest.Value{null}, null},
		{isShopping, []guest.Value{text("https://shop.example/p/boots")}, guest.Bool(true)},
		{isShopping, []guest.Value{text("https://shop.example/sale")}, guest.Bool(false)},
		{isShopping, []guest.Value{null}, null},
		{clickTime, []guest.Value{text("2026-03-01T10:00:00Z")}, ten},
		{clickTime, []guest.Value{text("01/Mar/2026:11:00:00 +0100")}, ten},
		{clickTime, []guest.Value{text("soon")}, null},
		{utmTags, []guest.Value{taggedURL}, guest.JSON(`{"medium":"mail","source":"a\"b"}`)},
		{utmTags, []guest.Value{text("/?x=1")}, null},
	} {
		if got, err := c.call(c.args); got != c.want || err != nil {
			t.Errorf("case %d: got %v, %v, want %v", i, got, err, c.want)
		}
	}

	if _, err := isShopping([]guest.Value{text("http://[")}); err == nil {
		t.Error("a broken URL gave no error")
	}
}
