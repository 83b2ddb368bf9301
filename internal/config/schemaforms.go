package config

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirproxy/weir/cache"
	"github.com/weirproxy/weir/client"
)

// These patterns are matched in any letter case, so they have no letters in their classes.
const (
	wholeForm    = `[+-]?\d+`
	numberForm   = `[+-]?[\d.]+(e[+-]?\d+)?`
	truthForm    = `true|false|yes|no|on|off`
	durationForm = ` *\+?(0|([\d.]+ *(ns|us|µs|ms|s|m|h|d) *)+)`
	sizeForm     = ` *\d+(\.\d+)? *((k|m|g|t)(i?b)?|b)? *`
)

// formOf describes what [decodeScalar] takes for a type. For one that has keys, that is its short form.
func formOf(t reflect.Type) schema {
	switch reflect.Zero(t).Interface().(type) {
	case bool, Compress, RouteCache, Breaker:
		return written(truthForm, "boolean")
	case int:
		return written(wholeForm, "integer")
	case float64:
		return written(numberForm, "number")
	case Retries:
		return written(wholeForm+"|"+truthForm, "integer", "boolean")
	case client.PoolMax:
		return anyOf(written(wholeForm, "integer"), oneOfWords(client.Auto.String()))
	case time.Duration:
		return anyOf(hinted(written(durationForm), "a duration, such as 500ms, 30s, 1h or 7d"), schema{"const": 0})
	case Lifetime:
		return anyOf(hinted(written(durationForm), "a duration, such as 30s, or forever"), oneOfWords("forever"))
	case Size, Backlog:
		return hinted(written(`\+?`+sizeForm, "number"), "a number, or a size such as 64KB or 256MB")
	case Rate, Bandwidth:
		return hinted(written(`.+/.+`), "an amount in a period, such as 50/s, 5/10m or 1MB/s")
	case Address, Listener:
		return hinted(written(`.*:\d+/?|.*unix:.+`), "host:port or unix:/path")
	case ServerURL, Server:
		return hinted(written(`https?://.+|unix:.+`), "a URL such as http://localhost:3000, or unix:/path")
	case Target, Part, HealthPath, Health:
		return hinted(written(`/.*`), "a path that starts with /")
	case cache.Policy:
		return oneOfWords(texts([]cache.Policy{cache.TinyLFU, cache.LRU, cache.LFU, cache.FIFO})...)
	case Balance:
		return oneOfWords(balancers...)
	case ParamType, Param:
		return oneOfWords(slices.Sorted(maps.Keys(paramTypes))...)
	}
	return schema{"type": []string{"string", "number", "boolean", "null"}}
}

var letterOrEscape = regexp.MustCompile(`\\.|[a-z]`)

// written takes values of some types, no value, and text that fits a pattern or has a variable.
func written(pattern string, types ...string) schema {
	pattern = letterOrEscape.ReplaceAllStringFunc(pattern, func(s string) string { // JSON Schema's patterns have no flags
		if len(s) > 1 {
			return s
		}
		return "[" + s + strings.ToUpper(s) + "]"
	})
	return schema{"type": append(types, "string", "null"), "pattern": `^(` + pattern + `)$|\$\{`}
}

// hinted gives editors something to say in place of the pattern.
func hinted(s schema, expected string) schema {
	s["patternErrorMessage"] = "Write " + expected + "."
	return s
}

func oneOfWords(words ...string) schema {
	choices := make([]any, len(words))
	for i, word := range words {
		choices[i] = plain(word)
	}
	return anyOf(schema{"enum": choices}, hinted(written(strings.Join(words, "|")), strings.Join(words, " or ")))
}

// plain returns text as YAML reads it without quotes.
func plain(text string) any {
	if n, err := strconv.Atoi(text); err == nil {
		return n
	}
	return text
}

func anyOf(forms ...schema) schema { return schema{"anyOf": forms} }
