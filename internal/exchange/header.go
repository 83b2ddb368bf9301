package exchange

import (
	"iter"
	"slices"
	"strings"
)

// A Field is one header line.
type Field struct {
	Name, Value string
}

// Is reports whether the field has this name, in any letter case.
func (f Field) Is(name string) bool {
	return len(f.Name) == len(name) && (f.Name == name || strings.EqualFold(f.Name, name))
}

// IsAny reports whether the field has one of these names.
func (f Field) IsAny(names ...string) bool { return slices.ContainsFunc(names, f.Is) }

// AsksForPart reports whether a request field can make the reply less than the whole response.
func (f Field) AsksForPart() bool {
	return f.Is("Range") || f.Is("If-Range") || f.Is("If-None-Match") || f.Is("If-Modified-Since")
}

// A Header is a message's fields in the order, and with the spelling, that they were sent in.
type Header []Field

func (h Header) index(name string) int {
	for i := range h {
		if h[i].Is(name) {
			return i
		}
	}
	return -1
}

// Has reports whether a field with this name is present.
func (h Header) Has(name string) bool { return h.index(name) >= 0 }

// Get returns the value of the first field with this name, or "".
func (h Header) Get(name string) string {
	if i := h.index(name); i >= 0 {
		return h[i].Value
	}
	return ""
}

// Values yields the value of each field with this name.
func (h Header) Values(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range h {
			if h[i].Is(name) && !yield(h[i].Value) {
				return
			}
		}
	}
}

// List yields the members of a comma-separated list over all its lines (RFC 9110, 5.6.1).
func (h Header) List(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := range h.Values(name) {
			for rest != "" {
				var member string
				if member, rest = cutMember(rest); member != "" && !yield(member) {
					return
				}
			}
		}
	}
}

// cutMember splits a list at its first comma outside a quoted string.
func cutMember(list string) (member, rest string) {
	quoted := false
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\' && quoted:
			i++
		case c == ',' && !quoted:
			return Trim(list[:i]), list[i+1:]
		}
	}
	return Trim(list), ""
}

// Lists reports whether the named list has this member, in any letter case.
func (h Header) Lists(name, member string) bool {
	for m := range h.List(name) {
		if strings.EqualFold(m, member) {
			return true
		}
	}
	return false
}

// MediaType returns Content-Type without its parameters, in lower case.
func (h Header) MediaType() string {
	kind, _, _ := strings.Cut(h.Get("Content-Type"), ";")
	return strings.ToLower(Trim(kind))
}

// EventStream is the media type of server-sent events.
const EventStream = "text/event-stream"

// IsEventStream reports whether the content is server-sent events.
func (h Header) IsEventStream() bool { return h.MediaType() == EventStream }

// Add appends a field.
func (h *Header) Add(name, value string) { *h = append(*h, Field{name, value}) }

// Set replaces all fields with this name by one.
func (h *Header) Set(name, value string) {
	if h.Has(name) {
		h.Del(name)
	}
	h.Add(name, value)
}

// Del removes all fields with any of these names.
func (h *Header) Del(names ...string) {
	*h = slices.DeleteFunc(*h, func(f Field) bool { return f.IsAny(names...) })
}

// Size returns the length of all names and values.
func (h Header) Size() int {
	n := 0
	for _, f := range h {
		n += len(f.Name) + len(f.Value)
	}
	return n
}

// Clone returns a copy that borrows nothing. Its text is one allocation.
func (h Header) Clone() Header {
	var text strings.Builder
	text.Grow(h.Size())
	keep := func(s string) string {
		text.WriteString(s)
		return text.String()[text.Len()-len(s):]
	}
	clone := make(Header, len(h))
	for i, f := range h {
		clone[i] = Field{keep(f.Name), keep(f.Value)}
	}
	return clone
}

// Trim removes the spaces and tabs around s.
func Trim(s string) string {
	for s != "" && (s[0] == ' ' || s[0] == '\t') {
		s = s[1:]
	}
	for s != "" && (s[len(s)-1] == ' ' || s[len(s)-1] == '\t') {
		s = s[:len(s)-1]
	}
	return s
}

// HasPrefixFold is strings.HasPrefix in any letter case.
func HasPrefixFold(s, prefix string) bool {
	return len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix)
}
