package config

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/weirproxy/weir/internal/comments"
)

type schema map[string]any

// Schema returns a JSON Schema of the file, for editors. It knows keys and the forms of values, and leaves the rest
// to [Source.Load]. A field's comment is its description, and it may have the tags schema:"required" and enum:"a,b".
func Schema() []byte {
	root := schemaOf(reflect.ValueOf(new(Config)).Elem())
	root["patternProperties"] = schema{asideKey.String(): schema{}}
	root["$schema"], root["title"] = "http://json-schema.org/draft-07/schema#", "weir's configuration" // the draft that all editors know
	text, _ := json.MarshalIndent(root, "", " ")                                                       // text and finite numbers encode
	return append(text, '\n')
}

// schemaOf describes what [decoder.decode] takes for a value, which holds its defaults.
func schemaOf(v reflect.Value) schema {
	if v.Kind() == reflect.Pointer {
		v = reflect.New(v.Type().Elem()).Elem()
	}
	if defaulted, ok := reflect.TypeAssert[interface{ setDefaults() }](v.Addr()); ok {
		defaulted.setDefaults()
	}
	switch t := v.Type(); {
	case t == reflect.TypeFor[JSON]():
		return schema{}
	case t.Kind() == reflect.Slice:
		item := schemaOf(reflect.New(t.Elem()).Elem())
		return anyOf(schema{"type": "array", "items": item}, item)
	case t.Kind() == reflect.Map:
		named := schema{"type": []string{"object", "null"}, "additionalProperties": schemaOf(reflect.New(t.Elem()).Elem())}
		if t.Key() == reflect.TypeFor[string]() {
			named["propertyNames"] = schema{"pattern": nameSyntax.String()}
		}
		return named
	case len(keysOf(t)) == 0:
		return formOf(t)
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return anyOf(schemaOfKeys(v), formOf(t))
	}
	return schemaOfKeys(v)
}

func schemaOfKeys(v reflect.Value) schema {
	properties, required := schema{}, []string{}
	for key, index := range keysOf(v.Type()) {
		field, value := v.Type().FieldByIndex(index), v.FieldByIndex(index)
		property := schemaOf(value)
		if choices := field.Tag.Get("enum"); choices != "" {
			property = oneOfWords(strings.Split(choices, ",")...)
		}
		if description := describe(v.Type(), index, key); description != "" {
			property["description"] = description
		}
		if usual := defaultOf(value); usual != nil {
			property["default"] = usual
		}
		properties[key] = property
		if field.Tag.Get("schema") == "required" {
			required = append(required, key)
		}
	}
	keys := schema{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		keys["required"] = slices.Sorted(slices.Values(required))
	}
	return keys
}

// describe returns the comment on a field, or else that on its type.
func describe(owner reflect.Type, index []int, key string) string {
	field := owner.FieldByIndex(index)
	if len(index) > 1 {
		owner = owner.FieldByIndex(index[:len(index)-1]).Type
	}
	if field.Type.Kind() == reflect.Pointer {
		field.Type = field.Type.Elem()
	}
	return cmp.Or(comments.On(owner).Fields[field.Name], strings.Replace(comments.On(field.Type).Doc, field.Type.Name(), "`"+key+"`", 1))
}

// defaultOf returns a value as the file would have it, or nil if there is none to show.
func defaultOf(v reflect.Value) any {
	if v.IsZero() || len(keysOf(v.Type())) > 0 {
		return nil
	}
	switch value := v.Interface().(type) {
	case time.Duration:
		return Lifetime(value).String()
	case JSON:
		return json.RawMessage(value)
	case fmt.Stringer:
		return plain(value.String())
	}
	switch {
	case v.Kind() == reflect.Slice:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = defaultOf(v.Index(i))
		}
		return items
	case v.Kind() == reflect.Struct, v.CanFloat() && math.IsInf(v.Float(), 0):
		return nil
	}
	return v.Interface()
}
