package agents

import (
	"iter"
	"regexp/syntax"
	"strings"
)

type gram [4]byte

func gramsOf(text string) iter.Seq2[int, gram] {
	return func(yield func(int, gram) bool) {
		for i := range len(text) - len(gram{}) + 1 {
			if !yield(i, gram{text[i], text[i+1], text[i+2], text[i+3]}) {
				return
			}
		}
	}
}

// fold gives all the cases of a letter one spelling.
func fold(text string) string { return strings.ToUpper(strings.ToLower(text)) }

// A clue is folded text, and the gram in it to look for.
type clue struct {
	literal string
	gram    gram
}

// cluesOf returns the rarest clues of which every match has at least one, and how frequent they are.
// It returns nil if a match might have none.
func cluesOf(re *syntax.Regexp, frequency func(gram) int) (best []clue, least int) {
	consider := func(clues []clue, n int) {
		if clues != nil && (best == nil || n < least) {
			best, least = clues, n
		}
	}
	switch {
	case re.Op == syntax.OpLiteral:
		literal := fold(string(re.Rune))
		for _, g := range gramsOf(literal) {
			consider([]clue{{literal, g}}, frequency(g))
		}
	case re.Op == syntax.OpAlternate:
		for _, sub := range re.Sub {
			clues, n := cluesOf(sub, frequency)
			if clues == nil {
				return nil, 0
			}
			best, least = append(best, clues...), least+n
		}
	case re.Op == syntax.OpConcat, re.Op == syntax.OpCapture, re.Op == syntax.OpPlus, re.Op == syntax.OpRepeat && re.Min > 0:
		for _, sub := range re.Sub {
			consider(cluesOf(sub, frequency))
		}
	}
	return best, least
}
