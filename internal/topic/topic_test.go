package topic

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// spell returns all texts of up to n of these words.
func spell(n int, words ...string) []string {
	all := slices.Clone(words)
	if n > 1 {
		for _, rest := range spell(n-1, words...) {
			for _, word := range words {
				all = append(all, word+"."+rest)
			}
		}
	}
	return all
}

func TestPatternsMatchAsRegularExpressionsWould(t *testing.T) {
	topics, taken := spell(5, "a", "ab", "A"), map[Pattern][]string{}
	for _, text := range spell(3, "a", "ab", "*", ">") {
		var p Pattern
		if p.UnmarshalText([]byte(text)) != nil {
			continue
		}
		reference := regexp.MustCompile("^" + strings.NewReplacer(".", `\.`, "*", `\w+`, ">", ".+").Replace(text) + "$")
		for _, topic := range topics {
			if want := reference.MatchString(topic); p.Matches(topic) != want {
				t.Errorf("%s matches %s: want %t", p, topic, want)
			} else if want {
				taken[p] = append(taken[p], topic)
			}
		}
	}
	// A token may listen to a pattern only if its own takes all of that.
	for own := range taken {
		for asked, topics := range taken {
			if want := !slices.ContainsFunc(topics, func(topic string) bool { return !own.Matches(topic) }); own.Matches(string(asked)) != want {
				t.Errorf("%s covers %s: want %t", own, asked, want)
			}
		}
	}
}

func TestWhatIsATopicAndWhatAPattern(t *testing.T) {
	longest := strings.Repeat("x", maxLength)
	for want, texts := range map[[2]bool][]string{
		{true, true}:   {"a", "Order_2.paid-late", "0", longest},
		{false, true}:  {"*", ">", "a.*.c", "*.>"},
		{false, false}: {"", ".", "a.", ".a", "a..b", "a*", "a>", "**", ">.a", "a.>.>", "a b", "é", "a\n", "a/b", "@", "[", "`", "{", "$JS", longest + "x"},
	} {
		for _, text := range texts {
			if got := [2]bool{Check(text) == nil, new(Pattern).UnmarshalText([]byte(text)) == nil}; got != want {
				t.Errorf("%q as a topic and as a pattern: %v", text, got)
			}
		}
	}
}

func TestRememberIsBounded(t *testing.T) {
	calls := 0
	route := Remember(func(string) int { calls++; return calls })
	if route("a") != 1 || route("b") != 2 || route("a") != 1 {
		t.Error("an answer is not remembered")
	}
	for i := range maxRemembered {
		route(fmt.Sprint(i))
	}
	if route("a") == 1 {
		t.Error("no answer is forgotten")
	}
}
