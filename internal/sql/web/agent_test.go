package web

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/medama-io/go-useragent"
)

type agentExample struct{ browser, os, device, header string }

func readAgentExamples(t testing.TB) (examples []agentExample) {
	text, err := os.ReadFile("testdata/agents.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if parts := strings.Split(strings.TrimSpace(line), " | "); len(parts) == 4 {
			examples = append(examples, agentExample{parts[0], parts[1], parts[2], parts[3]})
		}
	}
	if len(examples) == 0 {
		t.Fatal("there are no examples")
	}
	return examples
}

func TestAgentsAreRecognized(t *testing.T) {
	matches := func(got, want string) bool { return want == "*" || cmp.Or(got, "-") == want }
	for _, want := range readAgentExamples(t) {
		got := parseAgent(want.header)
		device := got.Device
		if got.Bot {
			device += "bot"
		}
		if !matches(got.Browser, want.browser) || !matches(got.OS, want.os) || !matches(device, want.device) {
			t.Errorf("%+v gives %+v", want, got)
		}
	}
}

// readLoggedAgents returns the distinct headers of a real access log.
func readLoggedAgents(t *testing.T) map[string]bool {
	file, err := os.Open("../../../../shared/data/apache_access.jsonl.gz")
	if err != nil {
		t.Skip("needs the real events in ../shared")
	}
	defer file.Close()
	events, err := gzip.NewReader(file)
	if err != nil {
		t.Fatal(err)
	}

	headers := map[string]bool{}
	for lines := bufio.NewScanner(events); lines.Scan(); {
		var event struct {
			Header string `json:"user_agent"`
		}
		if err := json.Unmarshal(lines.Bytes(), &event); err != nil {
			t.Fatal(err)
		}
		headers[event.Header] = true
	}
	return headers
}

func TestRealAgentsAgreeWithPatternsAndWithTheLibrary(t *testing.T) {
	bot := regexp.MustCompile(`(?i)bot\b|spider|crawler|https?://|^(curl|wget|python|ruby|lwp)`)
	person := regexp.MustCompile(`^Mozilla/5.0 \([^:)]*(rv:[\d.]+)?\) ` +
		`(Gecko/\S+ Firefox/\S+|AppleWebKit/\S+ \(KHTML, like Gecko\) (Chrome|Version)/\S+ (Mobile\S* )?Safari/[\d.]+)$`)

	checked := 0
	for header := range readLoggedAgents(t) {
		got := parseAgent(header)
		switch {
		case bot.MatchString(header):
			checked++
			if !got.Bot {
				t.Errorf("%s is taken for a person", header)
			}
		case person.MatchString(header):
			checked++
			library := string(useragent.NewParser().Parse(header).Browser())
			if got.Bot || got.Browser == "" || got.Browser != cmp.Or(library, got.Browser) {
				t.Errorf("%s gives %+v, and the library says %q", header, got, library)
			}
		}
	}
	if checked < 300 {
		t.Errorf("only %d headers were checked", checked)
	}
}

func TestListedWordsHaveKeysOfTheirOwn(t *testing.T) {
	words := strings.Fields(botWords + toolWords + innocentWords)
	for line := range strings.Lines(browserWords + engineWords + osWords + deviceWords) {
		_, listed, _ := strings.Cut(line, ":")
		words = append(words, strings.Fields(listed)...)
	}

	byKey := map[wordKey]string{}
	for _, word := range words {
		key, start, end := nextWord(word, 0)
		if other := cmp.Or(byKey[key], word); other != word || word[start:end] != word {
			t.Errorf("%s is no word, or has the key of %s", word, other)
		}
		byKey[key] = word
	}
	if len(byKey) > 1<<dictionaryBits/4 {
		t.Errorf("%d words crowd the dictionary", len(byKey))
	}
}

func TestTheCacheGivesWhatParsingDoes(t *testing.T) {
	examples := readAgentExamples(t)
	var cache AgentCache
	for i := range 3 * agentSlots {
		header := examples[i%len(examples)].header + fmt.Sprint(" ", i/len(examples)%60)
		if got, ok := cache.Parse(header); !ok || got != parseAgent(header) {
			t.Fatalf("%s gives %+v", header, got)
		}
	}
}

func TestOddHeadersHaveAnswers(t *testing.T) {
	var cache AgentCache
	for _, missing := range []string{"", " \t", "-"} {
		if got, ok := cache.Parse(missing); ok {
			t.Errorf("%q gives %+v", missing, got)
		}
	}
	for header, want := range map[string]Agent{
		"\xff\xfe CURL/8 \xc3":                       {Bot: true},
		"curl/8 " + strings.Repeat("(", 1<<20):       {Bot: true},
		strings.Repeat(" ?", maxAgentBytes) + "curl": {},
	} {
		if got, ok := cache.Parse(header); !ok || got != want {
			t.Errorf("%.20q gives %+v, want %+v", header, got, want)
		}
	}
}

func BenchmarkAgents(b *testing.B) {
	examples := readAgentExamples(b)
	b.Run("new", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			parseAgent(examples[i%len(examples)].header)
		}
	})
	b.Run("repeated", func(b *testing.B) {
		var cache AgentCache
		for i := 0; b.Loop(); i++ {
			cache.Parse(examples[i%len(examples)].header)
		}
	})
}
