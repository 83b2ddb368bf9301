package template

import (
	"unsafe"

	"github.com/tidwall/gjson"
)

// Member returns the text of what some JSON has at a path, which may be empty. It borrows from the JSON.
func Member(json []byte, path string) (value string, found bool) {
	whole := gjson.Parse(unsafe.String(unsafe.SliceData(json), len(json)))
	if path == "" {
		return whole.String(), whole.Type != gjson.Null
	}
	for _, value := range jsonValues(whole, path, equal) {
		return value, true
	}
	return "", false
}

func equal(a, b string) bool { return a == b }

// jsonValues returns the members at a path of names and indexes between dots. A name may hold dots itself,
// as claims that are URLs do.
func jsonValues(parent gjson.Result, path string, same func(a, b string) bool) (values []string) {
	if parent.Type != gjson.JSON {
		return nil
	}
	parent.ForEach(func(name, member gjson.Result) bool {
		length := min(len(name.String()), len(path))
		switch rest := path[length:]; {
		case !same(path[:length], name.String()) || member.Type == gjson.Null:
		case rest == "":
			values = append(values, member.String())
		case rest[0] == '.':
			values = append(values, jsonValues(member, rest[1:], same)...)
		}
		return true
	})
	return values
}
