// Package comments has the Go comments on the API's types and the configuration's, for their schemas.
// `make generate` copies them from the source, and a test fails while the copy is behind.
package comments

import (
	_ "embed"
	"encoding/json"
	"reflect"
	"sync"
)

//go:embed comments.json
var copied []byte

// A Type is what the source says of one.
type Type struct {
	Doc string `json:"doc,omitempty"`
	// Fields are by their names in Go.
	Fields map[string]string `json:"fields,omitempty"`
	// Values are the type's string constants.
	Values []string `json:"values,omitempty"`
}

var types = sync.OnceValue(func() (all map[string]Type) {
	_ = json.Unmarshal(copied, &all) // the test has written it
	return all
})

// On returns the comments on a type of package client or config.
func On(t reflect.Type) Type { return types()[t.String()] }
