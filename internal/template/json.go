package template

import (
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"
)

// Member returns the text of what some JSON has at a path, which may be empty. That of an array is its
// elements', with commas between them. An object has none. It borrows from the JSON.
func Member(json []byte, path string) (value string, found bool) {
	member := gjson.Parse(unsafe.String(unsafe.SliceData(json), len(json)))
	if path != "" {
		member = append(members(member, path, equal), gjson.Result{})[0]
	}
	if !member.IsArray() {
		return member.String(), member.Type != gjson.Null && !member.IsObject()
	}
	var elements []string
	for _, element := range member.ForEach {
		elements = append(elements, element.String())
	}
	return strings.Join(elements, ","), true
}

func equal(a, b string) bool { return a == b }

// members returns the members at a path of names and indexes between dots. A name may hold dots itself,
// as claims that are URLs do.
func members(parent gjson.Result, path string, same func(a, b string) bool) (values []gjson.Result) {
	if parent.Type != gjson.JSON {
		return nil
	}
	parent.ForEach(func(name, member gjson.Result) bool {
		length := min(len(name.String()), len(path))
		switch rest := path[length:]; {
		case !same(path[:length], name.String()) || member.Type == gjson.Null:
		case rest == "":
			values = append(values, member)
		case rest[0] == '.':
			values = append(values, members(member, rest[1:], same)...)
		}
		return true
	})
	return values
}
