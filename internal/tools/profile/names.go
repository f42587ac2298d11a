package profile

import (
	"regexp"
	"slices"
	"strings"

	"github.com/sessionizer/sessionizer/internal/format"
)

// words is a list of lower-case words.
type words []string

func wordList(text string) words { return strings.Fields(text) }

func (w words) has(word string) bool { return slices.Contains(w, word) }

func (w words) hasAny(others words) bool { return slices.ContainsFunc(others, w.has) }

// last returns the last word, or "" if there is none.
func (w words) last() string {
	if len(w) == 0 {
		return ""
	}
	return w[len(w)-1]
}

// What the words in a field's name say about it as a key.
var (
	personWords = wordList(`user customer visitor client member player viewer driver person account patient student
		subscriber buyer shopper rider employee author actor subject uid username login email distinct`)
	deviceWords  = wordList(`device anonymous anon cookie vehicle sensor machine install installation imei`)
	addressWords = wordList(`ip host hostname addr address mac`)
	sessionWords = wordList(`session visit`)
	idWords      = wordList(`id ids uuid guid key no nr num number hash ref`)
	recordWords  = wordList(`event message msg request record row log insert trace span hit`)
	traitWords   = wordList(`country region city state zip postcode continent language lang locale currency timezone
		gender age type kind category status method protocol version os browser platform agent useragent channel source
		medium campaign plan tier level action event page path url uri referrer referer title description namespace
		price amount quantity qty total cents revenue count bytes size duration seconds response location`)
	// placeWords make a trait even of a name such as country_id or countryIsoCode.
	placeWords = wordList(`country region city continent language locale currency`)
)

// What the words in a field's name say about it as the time.
var (
	timeWords    = wordList(`t ts time timestamp tstamp datetime date at when epoch`)
	ownTimeWords = wordList(`event occurred derived ms us ns s millis micros nanos seconds unix utc`)
	birthWords   = wordList(`birth birthday birthdate dob born`)
	arrivalWords = wordList(`received ingested ingest ingestion loaded load processed processing sent collector inserted
		synced exported etl server upload uploaded arrival`)
	otherMomentWords = wordList(`signup signed registered registration joined since first last previous prev next expires
		expiry expiration due end ended updated modified deleted`)
)

var wordPattern = regexp.MustCompile(`\p{Lu}+\p{Ll}*|\p{Ll}+|\p{Lo}+`)

// wordsOf splits the names of a path, such as user.pseudoId or CUSTOMERID, into words.
func wordsOf(path format.Path) (all words) {
	for _, step := range path {
		for _, word := range wordPattern.FindAllString(step.Name, -1) {
			word = strings.ToLower(word)
			owner, hasID := strings.CutSuffix(word, "id")
			if hasID && slices.Concat(personWords, deviceWords, sessionWords, recordWords).has(owner) {
				all = append(all, owner, "id")
			} else {
				all = append(all, word)
			}
		}
	}
	return all
}

// ownWords returns the words of the field's own name, without those of the objects around it.
func (f *field) ownWords() words { return wordsOf(f.path[len(f.path)-1:]) }

// hint is what a field's name says about it.
type hint struct {
	weight float64 // 0 rules the field out
	reason string  // may be empty
}

// Only the hints from strongKeyWeight up say that a field names whoever made the event.
const strongKeyWeight = 2

func keyHint(f *field) hint {
	own := f.ownWords()
	// The last word says what a field is, unless it is one like id. The words before it then say whose.
	subject := words{own.last()}
	isID := idWords.has(own.last())
	if isID || own.last() == "name" {
		subject = own
	}
	if len(own) == 1 && (isID || own.last() == "name") {
		subject = wordsOf(f.path[max(0, len(f.path)-2):])
	}

	switch {
	case own.hasAny(placeWords) || traitWords.has(own.last()):
		return hint{reason: "named like a property that many share"}
	case subject.hasAny(sessionWords):
		return hint{weight: strongKeyWeight, reason: "named like a session"}
	case isID && subject.hasAny(recordWords) && !subject.hasAny(personWords):
		return hint{reason: "named like an event's own id"}
	case subject.hasAny(personWords) && isID:
		return hint{weight: 4.4, reason: "named like a person"}
	case subject.hasAny(personWords):
		return hint{weight: 4, reason: "named like a person"}
	case subject.hasAny(deviceWords) && isID:
		return hint{weight: 4, reason: "named like a device"}
	case subject.hasAny(deviceWords):
		return hint{weight: 3, reason: "named like a device"}
	case subject.hasAny(addressWords):
		return hint{weight: 2.5, reason: "named like an address"}
	case subject.hasAny(traitWords):
		return hint{reason: "named like a property that many share"}
	case isID:
		return hint{weight: 1, reason: "named like an id"}
	}
	return hint{weight: 0.7, reason: "its name says nothing"}
}

// Only the hints from strongTimeWeight up say that a field is the event's own time.
const strongTimeWeight = 1.4

func timeHint(f *field) hint {
	own := f.ownWords()
	around := wordsOf(f.path[:len(f.path)-1])
	saysMore := func(word string) bool { return !timeWords.has(word) && !ownTimeWords.has(word) }

	switch {
	case own.hasAny(birthWords):
		return hint{reason: "named like a date of birth"}
	case own.hasAny(otherMomentWords) || personWords.has(around.last()):
		return hint{weight: 0.4, reason: "named like another moment"}
	case own.hasAny(arrivalWords):
		return hint{weight: 0.5, reason: "named like the time of delivery"}
	case own.hasAny(timeWords) && !slices.ContainsFunc(own, saysMore):
		return hint{weight: strongTimeWeight, reason: "named like the event's time"}
	case own.hasAny(timeWords):
		return hint{weight: 1, reason: "named like a time"}
	}
	return hint{weight: 0.8}
}
