package api

import (
	"encoding/json"
	"reflect"
	"strings"
	"time"

	"github.com/invopop/jsonschema"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/comments"
)

// schemas are those of the named types that a document refers to.
type schemas map[string]*jsonschema.Schema

const schemasAt = "#/components/schemas/"

func reference(name string) object { return object{"$ref": schemasAt + name} }

// of returns OpenAPI's description of a content, and adds the types in it.
func (s schemas) of(c content) object {
	if c.json == nil {
		return object{c.media: object{}}
	}
	return object{c.media: object{"schema": s.refer(c.json)}}
}

// isComponent reports whether a type's schema has a name: that of an object, or of a choice of words.
func isComponent(t reflect.Type) bool {
	return t.Kind() == reflect.Struct && t != reflect.TypeFor[time.Time]() || comments.On(t).Values != nil
}

// refer returns a type's schema, which for most is a reference.
func (s schemas) refer(t reflect.Type) *jsonschema.Schema {
	if !isComponent(t) {
		return s.derive(t)
	}
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	if _, known := s[name]; !known {
		s[name] = nil // for a type that holds itself
		s[name] = s.derive(t)
	}
	return &jsonschema.Schema{Ref: schemasAt + name}
}

func (s schemas) derive(t reflect.Type) *jsonschema.Schema {
	begun := false // after which t too is referred to
	reflector := jsonschema.Reflector{
		Anonymous: true, DoNotReference: true,
		Mapper: func(inner reflect.Type) *jsonschema.Schema {
			if begun && isComponent(inner) {
				return s.refer(inner)
			}
			begun = true
			return formOf(inner)
		},
		LookupComment: func(t reflect.Type, field string) string { return comments.On(t).Fields[field] },
	}
	schema := reflector.ReflectFromType(t)
	schema.Version, schema.Description = "", comments.On(t).Doc
	for _, value := range comments.On(t).Values {
		schema.Enum = append(schema.Enum, value)
	}
	// An ack's results may stand for its receipts, and a message that is refused has only its error.
	if t == reflect.TypeFor[client.JobAck]() || t == reflect.TypeFor[client.Published]() {
		schema.Required = nil
	}
	return schema
}

// formOf describes the types that read or write JSON in a way of their own.
func formOf(t reflect.Type) *jsonschema.Schema {
	textOrNumber := []*jsonschema.Schema{{Type: "string"}, {Type: "number"}}
	switch t {
	case reflect.TypeFor[json.RawMessage](), reflect.TypeFor[any]():
		return &jsonschema.Schema{Title: "Any JSON", Extras: object{"type": []string{"object", "array", "string", "number", "boolean", "null"}}}
	case reflect.TypeFor[client.Duration]():
		return &jsonschema.Schema{Title: `A duration such as "30s", or a number of seconds`, OneOf: textOrNumber}
	case reflect.TypeFor[client.IDs]():
		return &jsonschema.Schema{Type: "array", Items: &jsonschema.Schema{OneOf: textOrNumber}}
	case reflect.TypeFor[client.PoolMax]():
		return &jsonschema.Schema{OneOf: []*jsonschema.Schema{{Type: "integer", Minimum: "1"}, {Type: "string", Enum: []any{client.Auto.String()}}}}
	}
	return nil
}
