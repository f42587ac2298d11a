package clickstream

// Product is something that the shop sells.
type Product struct {
	SKU, Name, Category string
	Cents               int64
}

// Catalog lists the products of a Journeys stream. examples/products.csv holds the same rows.
var Catalog = []Product{
	{SKU: "sku-1", Name: "boots", Category: "footwear", Cents: 8950},
	{SKU: "sku-2", Name: "rain-jacket", Category: "clothing", Cents: 12000},
	{SKU: "sku-3", Name: "tent", Category: "camping", Cents: 24000},
	{SKU: "sku-4", Name: "wool-socks", Category: "footwear", Cents: 1200},
	{SKU: "sku-5", Name: "headlamp", Category: "camping", Cents: 3490},
	{SKU: "sku-6", Name: "flask", Category: "camping", Cents: 1900},
}

const shopURL = "https://shop.example"

// entrance is a way into the shop.
type entrance struct {
	path     string // with its query
	referrer string // "" for none
}

// A visit begins at a random entrance, so the commoner channels have several.
var entrances = []entrance{
	{path: "/"},
	{path: "/sale"},
	{path: "/", referrer: "https://www.google.com/"},
	{path: "/blog/winter-boots", referrer: "https://duckduckgo.com/"},
	{path: "/sale?utm_source=google&utm_medium=cpc&utm_campaign=spring", referrer: "https://www.google.com/"},
	{path: "/sale?utm_source=newsletter&utm_medium=email&utm_campaign=march"},
	{path: "/blog/winter-boots", referrer: "https://www.instagram.com/"},
	{path: "/", referrer: "https://news.example/gear"},
}

// deviceKind is the sort of thing that sends events.
type deviceKind uint8

const (
	phone deviceKind = iota
	computer
	crawler
)

// agent is a User-Agent header, cut where the last part of a version number goes.
type agent struct{ before, after string }

var agents = [...][]agent{
	phone: {
		{
			before: "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/124.0.0.",
			after:  " Mobile Safari/537.36",
		},
		{
			before: "Mozilla/5.0 (iPhone; CPU iPhone OS 17_4 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) " +
				"Version/17.4.",
			after: " Mobile/15E148 Safari/604.1",
		},
	},
	computer: {
		{
			before: "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/124.0.0.",
			after:  " Safari/537.36",
		},
		{before: "Mozilla/5.0 (X11; Linux x86_64; rv:125.0) Gecko/20100101 Firefox/125."},
	},
	crawler: {
		{before: "Mozilla/5.0 (compatible; Googlebot/2.", after: "; +http://www.google.com/bot.html)"},
		{before: "Mozilla/5.0 (compatible; bingbot/2.", after: "; +http://www.bing.com/bingbot.htm)"},
	},
}
