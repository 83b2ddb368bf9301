package route

import (
	"regexp"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
)

var (
	separators    = strings.NewReplacer("%2F", "/", "%2f", "/", "%5C", "/", "%5c", "/", `\`, "/")
	segmentParams = regexp.MustCompile(`;[^/]*`)
)

// OtherReadings returns what some origins take a path for: nginx decodes %2F before it looks at
// segments, IIS takes a backslash for a slash, and Tomcat drops what follows a semicolon.
func OtherReadings(path string) []string {
	if !isAmbiguous(path) {
		return nil
	}
	readings := []string{separators.Replace(path)}
	if strings.Contains(path, ";") {
		readings = append(readings, segmentParams.ReplaceAllString(readings[0], ""), segmentParams.ReplaceAllString(path, ""))
	}
	return slices.DeleteFunc(readings, func(reading string) bool { return reading == path })
}

func isAmbiguous(path string) bool {
	for i, c := range []byte(path) {
		switch c {
		case '%':
			if c, _ = escapeAt(path, i); c == '/' || c == '\\' {
				return true
			}
		case '\\', ';':
			return true
		}
	}
	return false
}

// Matches reports whether a request fits the pattern, whatever other patterns there are.
func (p Pattern) Matches(req *exchange.Request) bool {
	var alone Table[struct{}]
	alone.Add(p, struct{}{})
	_, ok, _ := alone.Match(&exchange.Request{Method: req.Method, Host: req.Host, Target: req.Target})
	return ok
}

// Rest returns the name of the pattern's {rest...} parameter, or "".
func (p Pattern) Rest() string {
	if len(p.segments) == 0 || p.segments[len(p.segments)-1].kind != rest {
		return ""
	}
	return p.Params[len(p.Params)-1]
}

// RestOf returns the part of a matching path that the pattern's last segment stands for, still escaped.
func (p Pattern) RestOf(path string) string {
	for range len(p.segments) - 1 {
		_, path, _ = strings.Cut(strings.TrimLeft(path, "/"), "/")
	}
	return strings.TrimLeft(path, "/")
}
