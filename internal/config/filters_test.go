package config

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

// parseFilter checks a filter named skus, and an exists beside it.
func parseFilter(t *testing.T, text string) (*Filter, error) {
	var file struct {
		Skus   *Filter `yaml:"skus"`
		Exists *Exists `yaml:"exists"`
	}
	root, err := parseYAML([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	d := newDecoder("f")
	d.decode("", root, reflect.ValueOf(&file).Elem())
	file.Skus.check(d.report, "skus")
	file.Exists.check(d.report, "exists", map[string]*Filter{"skus": file.Skus})
	return file.Skus, d.err()
}

func TestAFilterHasDefaults(t *testing.T) {
	got, err := parseFilter(t, "skus: {source: ids.txt}\nexists: {filter: skus, key: '{sku}'}")
	want := Filter{Source: "ids.txt", Refresh: 10 * time.Minute, FalsePositive: 0.01, MaxAge: 40 * time.Minute, Timeout: 30 * time.Second}
	if err != nil || *got != want {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestFaultsInFilters(t *testing.T) {
	for text, want := range map[string]string{
		"skus:": "name the URL or the file",
		"skus: {source: 'ftp://localhost/?hunter2'}":           "starts with http://",
		"skus: {source: a, refresh: 0s}":                       "at least 100ms",
		"skus: {source: a, false_positive: 1}":                 "0.01 is 1%",
		"skus: {source: a, false_positive: NaN}":               "0.01 is 1%",
		"skus: {source: a, max_age: 1m}":                       "more than refresh",
		"skus: {source: a, timeout: 1s}":                       "needs a source that is a URL",
		"skus: {source: a}\nexists: {filter: sku, key: '{a}'}": `did you mean "skus"`,
		"skus: {source: a}\nexists: {filter: skus, key: sku}":  "refers to nothing",
	} {
		if _, err := parseFilter(t, text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", text, err)
		}
	}
}
