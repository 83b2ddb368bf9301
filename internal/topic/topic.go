// Package topic holds the names of messages, and the patterns that match them.
package topic

import (
	"fmt"
	"slices"
	"strings"
)

const maxLength = 255

// Check returns an error unless the topic is words between dots.
func Check(topic string) error {
	if !consistsOf(topic, IsWord) {
		return fmt.Errorf("%.300q is not a topic; write up to %d letters, digits, _ and -, with dots between the words", topic, maxLength)
	}
	return nil
}

func consistsOf(text string, fits func(word string) bool) bool {
	for word := range strings.SplitSeq(text, ".") {
		if !fits(word) {
			return false
		}
	}
	return len(text) <= maxLength
}

// IsWord reports whether the text can stand between two dots of a topic.
func IsWord(text string) bool {
	for _, c := range []byte(text) {
		if (c|0x20 < 'a' || c|0x20 > 'z') && (c < '0' || c > '9') && c != '_' && c != '-' {
			return false
		}
	}
	return text != ""
}

// A Pattern is a topic in which * stands for one word, and a final > for one or more.
type Pattern string

// UnmarshalText reads a pattern.
func (p *Pattern) UnmarshalText(text []byte) error {
	*p = Pattern(text)
	fits := consistsOf(string(text), func(word string) bool { return word == "*" || word == ">" || IsWord(word) })
	if !fits || strings.Contains(string(text), ">.") {
		return fmt.Errorf("%.300q is not a pattern of topics; write one such as order.created, order.* for one word, or order.> for the rest", text)
	}
	return nil
}

// Matches reports whether the pattern takes a topic, or all that another pattern takes.
func (p Pattern) Matches(topic string) bool {
	for rest := string(p); rest != ">"; {
		var want, word string
		want, rest, _ = strings.Cut(rest, ".")
		word, topic, _ = strings.Cut(topic, ".")
		if want != word && (want != "*" || word == ">") {
			return false
		}
		if rest == "" || topic == "" {
			return rest == topic
		}
	}
	return true
}

// Patterns match what any of them matches.
type Patterns []Pattern

// Matches reports whether one of the patterns does.
func (all Patterns) Matches(topic string) bool {
	return slices.ContainsFunc(all, func(p Pattern) bool { return p.Matches(topic) })
}

// Strings returns the patterns' texts.
func (all Patterns) Strings() []string {
	texts := make([]string, len(all))
	for i, p := range all {
		texts[i] = string(p)
	}
	return texts
}

const maxRemembered = 10_000

// Remember returns route with a memory of its latest answers. It is not safe for concurrent use.
func Remember[T any](route func(topic string) T) func(topic string) T {
	known := map[string]T{}
	return func(topic string) T {
		answer, ok := known[topic]
		if !ok {
			if len(known) == maxRemembered {
				clear(known)
			}
			answer = route(topic)
			known[strings.Clone(topic)] = answer
		}
		return answer
	}
}
