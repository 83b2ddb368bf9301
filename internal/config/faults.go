package config

import (
	"fmt"
	"slices"
	"strings"
	"sync"
)

// A Fault is one thing wrong with a file.
type Fault struct {
	File    string
	Line    int    // zero if unknown
	Key     string // such as routes.price.cache.ttl; empty for a fault in the YAML itself
	Message string
}

func (f Fault) String() string {
	where := f.File
	if f.Line > 0 {
		where += fmt.Sprintf(":%d", f.Line)
	}
	if f.Key != "" {
		where += ": " + f.Key
	}
	return where + ": " + f.Message
}

// Faults is the error for a bad file. It lists what is wrong, in the order of the lines.
type Faults []Fault

// Lines returns each fault as text.
func (faults Faults) Lines() []string {
	lines := make([]string, len(faults))
	for i, f := range faults {
		lines[i] = f.String()
	}
	return lines
}

func (faults Faults) Error() string { return strings.Join(faults.Lines(), "\n") }

const maxFaults = 50

// A report collects faults, and knows on which line each key is.
type report struct {
	file   string
	lines  map[string]int
	order  map[string]int  // of named things, where one line may hold several
	blank  map[string]bool // keys with no value
	faults Faults
	made   map[any]func() (any, error)
}

// fault records a fault at a key, or at the nearest key above it that the file has.
func (r *report) fault(path, format string, args ...any) {
	at := path
	for r.lines[at] == 0 && at != "" {
		at = at[:max(0, strings.LastIndexAny(at, ".["))]
	}
	if len(r.faults) < maxFaults {
		r.faults = append(r.faults, Fault{r.file, r.lines[at], path, fmt.Sprintf(format, args...)})
	}
}

func (r *report) has(path string) bool { return r.lines[path] != 0 }

// once makes something costly, such as a long list, once for all the routes that name it.
func (r *report) once(name any, create func() (any, error)) (any, error) {
	if r.made[name] == nil {
		r.made[name] = sync.OnceValues(create)
	}
	return r.made[name]()
}

// requireOne requires exactly one of some keys, with a value.
func (r *report) requireOne(path string, keys ...string) {
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !r.has(path + "." + key) })
	switch {
	case len(given) == 0:
		r.fault(path, "needs one of %s", strings.Join(keys, ", "))
	case len(given) > 1:
		r.fault(path+"."+given[1], "cannot be combined with %s", given[0])
	case r.blank[path+"."+given[0]]:
		r.fault(path+"."+given[0], "has no value")
	}
}

func (r *report) err() error {
	if len(r.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(r.faults, func(a, b Fault) int { return a.Line - b.Line })
	return r.faults
}

func index(path string, i int) string { return fmt.Sprintf("%s[%d]", path, i) }

// suggest names the choice that word is probably a slip for, or else all the choices.
func suggest(word string, choices []string) string {
	word = strings.ToLower(word[:min(len(word), 100)])
	best, least := "", len(word)/3+2
	for _, choice := range choices {
		if d := distance(word, strings.ToLower(choice)); d < least {
			best, least = choice, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(choices) == 0:
		return "none is defined"
	default:
		return "the choices are " + strings.Join(choices[:min(len(choices), 20)], ", ")
	}
}

// distance counts the single letters to insert, delete or replace to turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
