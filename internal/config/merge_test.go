package config

import (
	"strings"
	"testing"
)

func TestPagesAndBatchesThatCannotWorkAreRefused(t *testing.T) {
	const base = app + "stores: {mc: {memcached: 127.0.0.1:11211}}\nroutes:\n  item: {match: 'GET /item/{id}', upstream: app}\n  page:\n    match: /page/{id}\n    "
	for keys, want := range map[string]string{
		"merge: {}":                                 "name at least one",
		"merge: {parts: {a: }}":                     "parts.a: path is missing",
		"merge: {parts: {a: /itme/1}}":              "no route takes a GET for /itme/1",
		"merge: {parts: {a: '/item/{sku}'}}":        "{sku} is not a parameter",
		"merge: {parts: {a: '/item/{parts.b.id}'}}": "no part is named b",
		"merge: {parts: {a: '/item/{parts.b.id}', b: '/item/1?x={parts.a.id}'}}":              "a cycle among a, b",
		"merge: {parts: {a: '/item/{parts.b.id}', b: {path: /item/1, as: text}}}":             "b is text",
		"merge: {parts: {a: {path: /item/1, as: xml}}}":                                       "json or text",
		"merge: {parts: {a: /other}}\n  other: {match: /other, merge: {parts: {b: /page/1}}}": "a cycle of pages: page > other > page",
		"merge: {parts: {a: /item/1}}\n    upstream: app":                                     "does nothing on a merge",
		"merge: {parts: {a: /item/1}}\n    cache: {ttl: 1s}":                                  "only a merge's parts are cached",
		"upstream: app\n    path: /{parts.a.b}":                                               "is for the path of a part",
		"upstream: app\n    internal: true\n    limits: {rate: 1/s}":                          "does nothing on an internal route",
		"upstream: app\n    batch: {param: ids}\n    cache: {tags: ['{id}']}":                 "both an item's id and a parameter",
		"upstream: app\n    batch: {param: ids}\n    path: /v2?x=1":                           "leaves out the ids",
		"upstream: app\n    batch: {id: sku}":                                                 "batch.param",
		"upstream: app\n    batch: {param: ids}\n    cache: false":                            "a batch needs the cache",
		"upstream: app\n    cache: {store: core}":                                             "no store is named core",
		"upstream: app\n    cache: {shard: '{id}'}":                                           "needs store",
		"upstream: app\n    limits: {rate: 1/s, store: mc}":                                   "counted in Redis",
		"upstream: app\n    exists: {filter: skus, key: '{id}'}":                              "no filter is named skus",
	} {
		if _, err := Parse("f", []byte(base+keys)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot  %v\nwant %s", keys, err, want)
		}
	}
}
