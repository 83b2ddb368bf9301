package route

import (
	"errors"
	"strings"
)

// CheckPath refuses a path that weir and an origin might read differently. Origins disagree on
// whether %2F, a backslash or a semicolon ends a segment, so a dot segment under any of these
// readings is refused, however it is encoded.
func CheckPath(path string) error {
	dots, inParams := 0, false // dots is negative once the segment holds anything else
	for i := 0; i <= len(path); i++ {
		c := byte('/')
		if i < len(path) {
			c = path[i]
		}
		if c == '#' {
			return errors.New("the path holds a fragment")
		}
		if c == '%' {
			var ok bool
			if c, ok = escapeAt(path, i); !ok || c == 0 {
				return errors.New("the path holds an invalid percent-encoding")
			}
			i += 2
		}
		switch {
		case c == '/' || c == '\\':
			if dots == 1 || dots == 2 {
				return errors.New(`the path holds a "." or ".." segment`)
			}
			dots, inParams = 0, false
		case inParams:
		case c == ';':
			inParams = true
		case c == '.' && dots >= 0:
			dots++
		default:
			dots = -1
		}
	}
	return nil
}

// escapeAt decodes the percent-encoding that starts at s[i].
func escapeAt(s string, i int) (byte, bool) {
	if i+2 >= len(s) {
		return 0, false
	}
	high, low := strings.IndexByte(hexDigits, s[i+1]), strings.IndexByte(hexDigits, s[i+2])
	return hexValue(high)<<4 | hexValue(low), high >= 0 && low >= 0
}

const hexDigits = "0123456789ABCDEFabcdef"

func hexValue(index int) byte {
	if index >= 16 {
		index -= 6
	}
	return byte(index)
}

// appendUnescaped decodes s, except for the characters in keep, whose escapes become upper case.
func appendUnescaped(b []byte, s, keep string) []byte {
	for i := 0; i < len(s); i++ {
		c := s[i]
		if c == '%' {
			if decoded, ok := escapeAt(s, i); ok {
				c, i = decoded, i+2
				if strings.IndexByte(keep, c) >= 0 {
					b, c = append(b, '%', hexDigits[c>>4]), hexDigits[c&15]
				}
			}
		}
		b = append(b, c)
	}
	return b
}

// Canonical returns the one spelling that all spellings of a target share: with no empty segments,
// and with only those escapes that keep a character from being a delimiter.
func Canonical(target string) string {
	path, query, _ := strings.Cut(target, "?")
	var b []byte
	for _, c := range appendUnescaped(nil, path, "/?%") {
		if c != '/' || len(b) == 0 || b[len(b)-1] != '/' {
			b = append(b, c)
		}
	}
	if query != "" {
		b = appendUnescaped(append(b, '?'), query, "&=+%")
	}
	return string(b)
}
