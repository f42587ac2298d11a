package web

import (
	"strings"
	"sync"
)

// wordFlags holds the meanings of a word other than the names that it gives.
type wordFlags uint8

const (
	botWord        wordFlags = 1 << iota // only a bot says it
	toolWord                             // it names a tool that scripts use, and that apps on phones and TVs use too
	androidWord                          // a device's model follows it
	mobileWord                           // a browser on a phone says it
	mozillaWord                          // a browser says it
	compatibleWord                       // it is "compatible"
)

// rankedName is a name from one of the lists in agent_words.go. A name with a higher rank is earlier in its list.
type rankedName struct {
	name string
	rank int
}

func (n *rankedName) raise(other rankedName) {
	if other.rank > n.rank {
		*n = other
	}
}

// agentClues is what one word says, or what all the words of a header say together.
type agentClues struct {
	browser, engine, os, device rankedName
	flags                       wordFlags
}

func (c *agentClues) has(flag wordFlags) bool { return c.flags&flag != 0 }

// agentWords maps a word in lower case to what it says.
type agentWords map[string]*agentClues

var knownWords = sync.OnceValue(func() agentWords {
	words := agentWords{}
	words.addNames(browserWords, func(c *agentClues) *rankedName { return &c.browser })
	words.addNames(engineWords, func(c *agentClues) *rankedName { return &c.engine })
	words.addNames(osWords, func(c *agentClues) *rankedName { return &c.os })
	words.addNames(deviceWords, func(c *agentClues) *rankedName { return &c.device })
	words.addFlag(botWord, botWords)
	words.addFlag(toolWord, toolWords)
	words.addFlag(0, innocentWords)
	words.addFlag(androidWord, "android")
	words.addFlag(mobileWord, "mobile mobi")
	words.addFlag(mozillaWord, "mozilla")
	words.addFlag(compatibleWord, "compatible")
	return words
})

func (w agentWords) entry(word string) *agentClues {
	if w[word] == nil {
		w[word] = &agentClues{}
	}
	return w[word]
}

func (w agentWords) addNames(list string, field func(*agentClues) *rankedName) {
	lines := strings.Split(strings.TrimSpace(list), "\n")
	for i, line := range lines {
		name, words, _ := strings.Cut(line, ":")
		for word := range strings.FieldsSeq(words) {
			*field(w.entry(word)) = rankedName{name: name, rank: len(lines) - i}
		}
	}
}

func (w agentWords) addFlag(flag wordFlags, list string) {
	for word := range strings.FieldsSeq(list) {
		w.entry(word).flags |= flag
	}
}

// findClues reads a trimmed header word by word. A word is a run of ASCII letters, in any case.
//
// In the parentheses after "Android" stands the device's model, which its maker may have called anything, such as
// "CUBOT" or "edge". There a word can tell only the device and the system.
func findClues(header string) (clues agentClues) {
	words := knownWords()
	var lower [maxAgentBytes]byte
	modelEnd := 0

	for end := 0; end < len(header); end++ {
		start := end
		for ; end < len(header) && isLetter(header[end]); end++ {
			lower[end] = header[end] | lowerCaseBit
		}
		if end-start < 2 {
			continue
		}

		word := lower[start:end]
		isModel := start < modelEnd
		said := words[string(word)]
		if said == nil {
			if !isModel && isBotsWord(word, header[end:]) {
				clues.flags |= botWord
			}
			continue
		}

		clues.add(said, isModel)
		if said.has(androidWord) {
			modelEnd = end + strings.IndexByte(header[end:], ')')
		}
	}
	return clues
}

const lowerCaseBit = 'a' - 'A'

func isLetter(c byte) bool { return (c|lowerCaseBit)-'a' < 26 }

func (c *agentClues) add(word *agentClues, isModel bool) {
	c.os.raise(word.os)
	c.device.raise(word.device)
	if isModel {
		c.flags |= word.flags & mobileWord
		return
	}
	c.browser.raise(word.browser)
	c.engine.raise(word.engine)
	c.flags |= word.flags
}

// isBotsWord reports whether a word that is in no list shows a bot: by its ending, or by being the scheme of a URL at
// which the bot is described. rest is the text after the word.
func isBotsWord(word []byte, rest string) bool {
	if strings.HasPrefix(rest, "://") {
		return true
	}
	for _, ending := range botEndings {
		if len(word) >= len(ending) && string(word[len(word)-len(ending):]) == ending {
			return true
		}
	}
	return false
}
