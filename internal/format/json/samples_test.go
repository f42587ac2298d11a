package json

import (
	"math/rand/v2"
	"slices"

	"github.com/sessionizer/sessionizer/internal/format"
)

// Samples are records that tests read, damage and read again.
var Samples = []string{
	`{"x":10,"a":0,"y":{"p":true,"q":"r","s":false,"t":109},"é":null,` +
		`"z":"a string that is longer than sixty-four bytes, which takes two rounds"}`,
	`{"a":12345678901234567890123456789012,"y":{"p":{"q":1}},"b":false,"é":true,"z":{"p":null}}`,
	`{"x":"plain","a":"value","y":"a string that is longer than thirty-two bytes","b":"text","z":"end"}`,
	`{"x":"plain","a":-12.5e+3,"y":{"p":"q","r":"s","a":1},"b":{"c":"in","e":"f"},"z":null}`,
	`{"b":{"c":1},"b":"again","a":"1","a":"2","d":[0,{"a":[true,false]}],"\u00e9":"\ud83d\ude00\n\"\\\/"}`,
	" {\"a\" : 0 ,\r\n\t\"b\": { \"c\" : [ ] } , \"é\": \"日本語\", " +
		"\"a name that is longer than thirty-two bytes\": {}}\n",
	`{"a":9223372036854775808,"b":-0,"d":[[],{"a":1E400}],"é":"\udead"}`,
	`{"a":NaN,"b":{"c":-Infinity,"e":"NaN"},"d":[Infinity,{"a":["\udead",NaN]}],"z":NaN}`,
	`[1]`, `"a"`, `{}`, ``, ` `,
}

// SamplePaths are the paths that tests select from the Samples.
var SamplePaths = []format.Path{
	{{Name: "a"}},
	{{Name: "b"}},
	{{Name: "b"}, {Name: "c"}},
	{{Name: "d"}, {Index: 1, IsIndex: true}, {Name: "a"}},
	{{Name: "é"}},
}

// Mutate returns a sample with up to two random changes.
func Mutate(random *rand.Rand, sample string) []byte {
	const alphabet = "\"\\{}[],: \n\x00\x1f\x7f\x80\xc3\xffu01239/-+.eEtnabf"
	text := []byte(sample)
	for range random.IntN(3) {
		at := random.IntN(len(text) + 1)
		end := min(at+1, len(text))
		c := alphabet[random.IntN(len(alphabet))]
		switch random.IntN(7) {
		case 0:
			text = text[:at]
		case 1, 2:
			text = slices.Insert(text, at, c)
		case 3, 4:
			text = slices.Replace(text, at, end, c)
		default:
			text = slices.Delete(text, at, end)
		}
	}
	return text
}
