// Command udf is an example of functions for SESSIONIZER_UDFS. Build it with
//
//	GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared -o bin/clicks.wasm ./examples/udf
package main

import (
	"encoding/json"
	"net/url"
	"strings"
	"time"

	"github.com/sessionizer/sessionizer/guest"
)

func init() {
	guest.Register(
		guest.Function{Name: "visitor_key", MinArgs: 1, MaxArgs: 4, Returns: guest.KindString, Call: visitorKey},
		guest.Function{Name: "is_shopping", MinArgs: 1, MaxArgs: 1, Returns: guest.KindBool, Call: isShopping},
		guest.Function{Name: "click_time", MinArgs: 1, MaxArgs: 1, Returns: guest.KindTime, Call: clickTime},
		guest.Function{Name: "utm_tags", MinArgs: 1, MaxArgs: 1, Returns: guest.KindJSON, Call: utmTags},
	)
}

// main never runs, because the host only initializes the module and calls its functions.
func main() {}

// visitorKey gives a key: the first id that is not blank, in lower case. An e-mail address loses its +tag.
func visitorKey(ids []guest.Value) (guest.Value, error) {
	for _, v := range ids {
		id, _ := v.Text()
		id = strings.ToLower(strings.TrimSpace(id))
		if id == "" {
			continue
		}
		if name, domain, ok := strings.Cut(id, "@"); ok {
			name, _, _ = strings.Cut(name, "+")
			id = name + "@" + domain
		}
		return guest.String(id), nil
	}
	return guest.Null(), nil
}

// isShopping is a filter: it passes the URLs of products, the cart and the checkout.
func isShopping(args []guest.Value) (guest.Value, error) {
	page, err := parseURL(args[0])
	if page == nil {
		return guest.Null(), err
	}
	isProduct := strings.HasPrefix(page.Path, "/p/")
	return guest.Bool(isProduct || page.Path == "/cart" || page.Path == "/checkout"), nil
}

// clickTime gives an event time, from text in RFC 3339, or in the layout of an access log or an e-mail.
func clickTime(args []guest.Value) (guest.Value, error) {
	text, _ := args[0].Text()
	for _, layout := range []string{time.RFC3339, "02/Jan/2006:15:04:05 -0700", time.RFC1123Z} {
		if t, err := time.Parse(layout, text); err == nil {
			return guest.Time(t), nil
		}
	}
	return guest.Null(), nil
}

// utmTags gives an object of a URL's utm_ parameters, or NULL if it has none.
func utmTags(args []guest.Value) (guest.Value, error) {
	page, err := parseURL(args[0])
	if page == nil {
		return guest.Null(), err
	}

	tags := map[string]string{}
	for name, values := range page.Query() {
		if tag, ok := strings.CutPrefix(name, "utm_"); ok {
			tags[tag] = values[0]
		}
	}
	if len(tags) == 0 {
		return guest.Null(), nil
	}

	object, err := json.Marshal(tags)
	return guest.JSON(string(object)), err
}

// parseURL returns a nil URL for a value that is not a string. A function that returns the error makes its record bad.
func parseURL(v guest.Value) (*url.URL, error) {
	text, ok := v.Text()
	if !ok {
		return nil, nil
	}
	return url.Parse(text)
}
