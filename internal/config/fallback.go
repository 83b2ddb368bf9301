package config

import (
	"cmp"
	"mime"
	"net/http"
	"path/filepath"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Fallback answers when a route's upstream has failed and no stale copy can. Once checked, Body is
// the content, wherever that came from.
type Fallback struct {
	JSON        JSON   `yaml:"json"`         // any value, sent as application/json
	Body        string `yaml:"body"`         // text
	File        string `yaml:"file"`         // a file, which is read at each reload
	Upstream    string `yaml:"upstream"`     // another one to ask
	Status      int    `yaml:"status"`       // from 200 to 599
	ContentType string `yaml:"content_type"` // by default it goes by the kind, or the file's name
}

func (f *Fallback) setDefaults() { f.Status = http.StatusOK }

func (f *Fallback) check(r *report, path string) {
	kind := "text/plain; charset=utf-8"
	switch {
	case r.has(path + ".upstream"):
		r.require(f.Upstream != "", path+".upstream", "is empty")
		r.require(!r.has(path+".status") && f.ContentType == "", path, "an upstream gives its own status and content_type")
	case r.has(path + ".json"):
		f.Body, kind = string(f.JSON), "application/json"
	case r.has(path + ".file"):
		content, err := read(f.File)
		r.require(err == nil, path+".file", "%v", err)
		f.Body, kind = string(content), cmp.Or(mime.TypeByExtension(filepath.Ext(f.File)), http.DetectContentType(content))
	}
	if statusAlone := r.has(path+".status") && f.Body+f.Upstream == ""; !statusAlone {
		r.requireOne(path, "json", "body", "file", "upstream")
	}
	f.ContentType = cmp.Or(f.ContentType, kind)
	r.require(!controls.MatchString(f.ContentType), path+".content_type", "a field's value is one line of text")
	r.require(f.Status >= 200 && f.Status <= 599, path+".status", "must be from 200 to 599")
	r.require(f.Body == "" || !exchange.HasNoBody(f.Status), path+".status", "a %d has no content", f.Status)
}
