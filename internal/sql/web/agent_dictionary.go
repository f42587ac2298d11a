package web

import (
	"strings"
	"sync"
)

// wordKey stands for a word: a run of ASCII letters, in any case. It holds the word's last letters in five bits each,
// the very last in its lowest bits. That is enough to tell words apart, and makes it cheap to test an ending.
type wordKey uint64

const (
	letterBits = 5
	letterMask = 1<<letterBits - 1
)

func isLetter(c byte) bool { return (c|('a'-'A'))-'a' < 26 }
func isDigit(c byte) bool  { return c-'0' < 10 }

// nextWord returns the first word from an index on, which is text[start:end]. The key is 0 if no word is left.
func nextWord(text string, i int) (word wordKey, start, end int) {
	for i < len(text) && !isLetter(text[i]) {
		i++
	}
	start = i
	for ; i < len(text) && isLetter(text[i]); i++ {
		word = word<<letterBits | wordKey(text[i]&letterMask)
	}
	return word, start, i
}

func keyOf(word string) wordKey {
	key, _, _ := nextWord(word, 0)
	return key
}

// dictionaryBits sizes the dictionary at several times its words, so that most searches end at their first slot.
const dictionaryBits = 11

// dictionary holds the lists of agent_words.go. It is a hash table with linear probing, since a header has about 20
// words, and a map takes several times as long over them.
type dictionary struct {
	slots [1 << dictionaryBits]dictionarySlot
	// endings has the botEndings by their last letter.
	endings [letterMask + 1][]wordEnding
}

type dictionarySlot struct {
	word  wordKey
	clues *agentClues // nil in a free slot
}

type wordEnding struct{ letters, mask wordKey }

var knownWords = sync.OnceValue(func() *dictionary {
	d := &dictionary{}
	d.addNames(browserWords, func(c *agentClues) *rankedName { return &c.browser })
	d.addNames(engineWords, func(c *agentClues) *rankedName { return &c.engine })
	d.addNames(osWords, func(c *agentClues) *rankedName { return &c.os })
	d.addNames(deviceWords, func(c *agentClues) *rankedName { return &c.device })
	d.addFlag(botWord, botWords)
	d.addFlag(toolWord, toolWords)
	d.addFlag(0, innocentWords)
	d.addFlag(androidWord, "android")
	d.addFlag(mobileWord, "mobile mobi")
	d.addFlag(tabletWord, "tablet")
	d.addFlag(schemeWord, "http https")
	d.addFlag(oldBrowserWord, "msie trident opera konqueror netfront")
	d.addFlag(mozillaWord, "mozilla")
	d.addFlag(compatibleWord, "compatible")

	for text := range strings.FieldsSeq(botEndings) {
		ending := wordEnding{letters: keyOf(text), mask: 1<<(letterBits*len(text)) - 1}
		last := ending.letters & letterMask
		d.endings[last] = append(d.endings[last], ending)
	}
	return d
})

// slot returns the slot of a word, or else the free slot where it would go.
func (d *dictionary) slot(word wordKey) *dictionarySlot {
	const goldenRatio = 0x9E3779B97F4A7C15
	for i := word * goldenRatio >> (64 - dictionaryBits); ; i++ {
		if s := &d.slots[i%wordKey(len(d.slots))]; s.word == word || s.clues == nil {
			return s
		}
	}
}

// botsName is what a word says that is in no list, but has one of the botEndings.
var botsName = agentClues{flags: botWord}

// find returns what a word says, or nil if it says nothing.
func (d *dictionary) find(word wordKey) *agentClues {
	if listed := d.slot(word).clues; listed != nil {
		return listed
	}
	for _, ending := range d.endings[word&letterMask] {
		if word&ending.mask == ending.letters {
			return &botsName
		}
	}
	return nil
}

// entry returns what a word says, after adding the word if it is new.
func (d *dictionary) entry(word string) *agentClues {
	s := d.slot(keyOf(word))
	if s.clues == nil {
		*s = dictionarySlot{word: keyOf(word), clues: &agentClues{}}
	}
	return s.clues
}

func (d *dictionary) addNames(list string, field func(*agentClues) *rankedName) {
	lines := strings.Split(strings.TrimSpace(list), "\n")
	for i, line := range lines {
		name, words, _ := strings.Cut(line, ":")
		for word := range strings.FieldsSeq(words) {
			*field(d.entry(word)) = rankedName{name: name, rank: len(lines) - i}
		}
	}
}

func (d *dictionary) addFlag(flag wordFlags, list string) {
	for word := range strings.FieldsSeq(list) {
		d.entry(word).flags |= flag
	}
}
