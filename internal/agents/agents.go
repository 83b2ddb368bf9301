// Package agents matches a User-Agent against many regular expressions, in time that does not depend on
// how many they are.
//
// Nearly every expression needs some literal text to match. It is filed under the rarest four bytes
// of that text, and tried only on a User-Agent that has them.
package agents

import (
	"fmt"
	"hash/maphash"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync"
	"sync/atomic"
)

// maxAgent is how much of a User-Agent is looked at.
const maxAgent = 1024

// A Set is a list of expressions. It is safe for concurrent use.
type Set struct {
	filed    map[gram][]candidate
	unfiled  []*expression
	seed     maphash.Seed
	verdicts [4096]atomic.Uint64 // a recent User-Agent's hash, with the verdict in its last bit
}

type candidate struct {
	literal string
	*expression
}

type expression struct {
	text     string
	once     sync.Once
	compiled *regexp.Regexp // most are never needed, and each takes kilobytes
}

func (e *expression) matches(agent string) bool {
	e.once.Do(func() { e.compiled = regexp.MustCompile(e.text) })
	return e.compiled.MatchString(agent)
}

// maxTried bounds the expressions that one clue, or the lack of any, makes a User-Agent be tried on.
const maxTried = 1000

// New returns the set of some expressions, whose syntax is known to be good.
func New(texts []string) (*Set, error) {
	clues := func(text string, frequency func(gram) int) []clue {
		parsed, _ := syntax.Parse(text, syntax.Perl)
		found, _ := cluesOf(parsed, frequency)
		return found
	}
	frequencies := map[gram]int{}
	for _, text := range texts {
		clues(text, func(g gram) int { frequencies[g]++; return 0 })
	}
	s := &Set{filed: map[gram][]candidate{}, seed: maphash.MakeSeed()}
	for _, text := range texts {
		e, found := &expression{text: text}, clues(text, func(g gram) int { return frequencies[g] })
		crowd := 0
		if found == nil {
			s.unfiled = append(s.unfiled, e)
		}
		for _, c := range found {
			s.filed[c.gram] = append(s.filed[c.gram], candidate{c.literal, e})
			crowd = max(crowd, len(s.filed[c.gram]))
		}
		if max(crowd, len(s.unfiled)) > maxTried {
			return nil, fmt.Errorf("more than %d expressions, such as %q, have no four characters of plain text that tell them apart", maxTried, text)
		}
	}
	return s, nil
}

// Matches reports whether any expression matches a part of the User-Agent.
func (s *Set) Matches(agent string) bool {
	agent = agent[:min(len(agent), maxAgent)]
	hash := maphash.String(s.seed, agent)
	slot := &s.verdicts[hash%uint64(len(s.verdicts))]
	verdict := slot.Load()
	if verdict|1 != hash|1 {
		verdict = hash &^ 1
		if s.search(agent) {
			verdict |= 1
		}
		slot.Store(verdict)
	}
	return verdict&1 == 1
}

func (s *Set) search(agent string) bool {
	folded := fold(agent)
	for at, g := range gramsOf(folded) {
		candidates := s.filed[g]
		if len(candidates) == 0 || strings.Index(folded, folded[at:at+len(g)]) < at { // tried already
			continue
		}
		for _, c := range candidates {
			if strings.Contains(folded, c.literal) && c.matches(agent) {
				return true
			}
		}
	}
	for _, e := range s.unfiled {
		if e.matches(agent) {
			return true
		}
	}
	return false
}
