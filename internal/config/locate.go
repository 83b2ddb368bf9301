package config

import (
	"bytes"
	"reflect"
	"slices"

	"go.yaml.in/yaml/v4"
)

// Locate reads only api and data from a file, and skips what it cannot. A command must be able to
// reach a running node even when the file on disk has since been broken.
func Locate(file string) (API, string) {
	cfg := new(Config)
	cfg.setDefaults()
	text, _ := read(file) // without a file, the defaults hold
	root, err := parseYAML(text)
	for tries := 0; err != nil && tries < 100; tries++ {
		text = textBefore(text, syntaxFault(file, text, err).Line)
		root, err = parseYAML(text)
	}
	if err == nil && root.Kind == yaml.MappingNode {
		root.Content = slices.Concat(slices.DeleteFunc(slices.Collect(slices.Chunk(root.Content, 2)),
			func(pair []*yaml.Node) bool { return pair[0].Value != "api" && pair[0].Value != "data" })...)
		newDecoder(file).decode("", root, reflect.ValueOf(cfg).Elem())
	}
	return cfg.API, cfg.Data
}

// textBefore returns the lines above this one, and at least one line fewer than the text has.
func textBefore(text []byte, line int) []byte {
	lines := slices.Collect(bytes.Lines(text))
	return slices.Concat(lines[:max(0, min(line, len(lines))-1)]...)
}
