package agents

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestASetAgreesWithItsExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	words := []string{"bot", "Crawl", "spider", "SPIDER", "a", "-17", "Mozilla/5", "ſkim", "skim", "\u212Aite", "kite", " "}
	operators := []string{"", "", "", "|", ".*", `\d+`, "?", "(?i)", "(?:abcd)*", "(?:fetch){2}", "(?:left|right)"}
	compose := func(parts ...[]string) string {
		var text strings.Builder
		for range 1 + random.IntN(3) {
			for _, choices := range parts {
				text.WriteString(choices[random.IntN(len(choices))])
			}
		}
		return text.String()
	}
	matched := 0
	for range 500 {
		var texts []string
		var compiled []*regexp.Regexp
		for range 1 + random.IntN(4) {
			texts = append(texts, compose(words, operators))
			compiled = append(compiled, regexp.MustCompile(texts[len(texts)-1]))
		}
		set, _ := New(texts)
		for range 100 {
			agent := compose(words, []string{"", "", "1", "fetchfetch", "left"})
			want := slices.ContainsFunc(compiled, func(re *regexp.Regexp) bool { return re.MatchString(agent) })
			if set.Matches(agent) != want {
				t.Fatalf("%q on %q: want %t", texts, agent, want)
			}
			if want {
				matched++
			}
		}
	}
	if matched < 5000 || matched > 45_000 {
		t.Errorf("%d of 50000 matched, which tests little", matched)
	}
}

func TestALongListCompilesFewOfItsExpressions(t *testing.T) {
	var texts []string
	for i := range 20_000 {
		texts = append(texts, fmt.Sprintf(`(?i)^Mozilla/5\.0 .*bot-%d$`, i))
	}
	set, _ := New(texts)
	if set.Matches("Mozilla/5.0 (X11; rv:140.0) Gecko/20100101") || !set.Matches("mozilla/5.0 (BOT-19999") {
		t.Error("a wrong verdict")
	}
	compiled := 0
	for _, candidates := range set.filed {
		for _, c := range candidates {
			if c.compiled != nil {
				compiled++
			}
		}
	}
	if compiled > 10 {
		t.Errorf("%d expressions were tried", compiled)
	}
}

func TestAListThatWouldBeSlowIsRefused(t *testing.T) {
	for _, form := range []string{`Mozilla.*%d.%d`, `%d.%d`} {
		var texts []string
		for i := range 2000 {
			texts = append(texts, fmt.Sprintf(form, i/100, i%100))
		}
		if _, err := New(texts); err == nil {
			t.Errorf("%s was taken", form)
		}
	}
}
