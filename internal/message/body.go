package message

import (
	"bytes"
	"unicode/utf8"

	"github.com/tidwall/gjson"
)

// A Body is a message's content.
type Body struct {
	Data []byte
	// IsJSON says that Data can be embedded in other JSON as it is.
	IsJSON bool
}

// maxDepth is far above real use, and below what common parsers take. One deeper body would make a whole
// pull unreadable for them.
const maxDepth = 100

// BodyOf returns the body with this content.
func BodyOf(data []byte) Body { return bodyOf(data, false) }

func bodyOf(data []byte, parsed bool) Body {
	return Body{data, !tooDeep(data) && (parsed || gjson.ValidBytes(data)) && utf8.Valid(data)}
}

// IsEmbeddable is IsJSON for what has been parsed as JSON already.
func IsEmbeddable(json []byte) bool { return bodyOf(json, true).IsJSON }

func tooDeep(json []byte) bool {
	if bytes.Count(json, []byte("["))+bytes.Count(json, []byte("{")) <= maxDepth {
		return false
	}
	depth, quoted := 0, false
	for i := 0; i < len(json) && depth <= maxDepth; i++ {
		switch c := json[i]; {
		case c == '"':
			quoted = !quoted
		case c == '\\':
			i++
		case quoted:
		case c == '[' || c == '{':
			depth++
		case c == ']' || c == '}':
			depth--
		}
	}
	return depth > maxDepth
}

// ContentType returns the media type for a body whose publisher has named none.
func (b Body) ContentType() string {
	if b.IsJSON {
		return "application/json"
	}
	return "application/octet-stream"
}
