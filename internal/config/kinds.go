package config

import (
	"net/http"
	"slices"

	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
)

// checkKind finds the keys that would do nothing on a page, a batch or an internal route.
func (rt *Route) checkKind(r *report, path string) {
	refuse := func(why string, keys ...string) {
		for _, key := range keys {
			r.require(!r.has(path+"."+key), path+"."+key, "%s", why)
		}
	}
	if rt.Merge != nil {
		rt.Merge.check(r, path+".merge")
		refuse("does nothing on a merge; it belongs on the parts' routes", "upstream", "path", "timeout", "batch", "headers.request")
		r.require(rt.Cache.Off || !r.has(path+".cache"), path+".cache", "only a merge's parts are cached, by their own routes")
		rt.declare(rt.Merge.Select)
		r.require(rt.JSONP != rt.Merge.Select || rt.JSONP == "", path+".jsonp", "is also merge.select")
	}
	if rt.Batch != nil {
		rt.Batch.check(r, path+".batch")
		refuse("does not work on a batch", "cache.warm")
		r.require(!rt.Cache.Off, path+".cache", "a batch needs the cache")
		r.require(!rt.Cache.Ignore.Query.Match(rt.Batch.Param), path+".batch.param", "is also under cache.ignore")
		if rt.declare(rt.Batch.Param); rt.Params[ParamName(rt.Batch.Param)] != nil {
			rt.Params[ParamName(rt.Batch.Param)].list = true
		}
		r.require(rt.Path == nil || !rt.Path.HasQuery || slices.ContainsFunc(slices.Concat(rt.Path.Path.Refs(), rt.Path.Query.Refs()),
			func(ref template.Ref) bool { return ref.Name == rt.Batch.Param }), path+".path", "its query leaves out the ids; add {query.%s}", rt.Batch.Param)
		r.require(rt.JSONP != rt.Batch.Param || rt.JSONP == "", path+".jsonp", "is also batch.param")
	}
	if !slices.ContainsFunc(rt.Match, func(p route.Pattern) bool { return p.Method == "" || p.Method == http.MethodGet }) && len(rt.Match) > 0 {
		refuse("needs a pattern that takes GET", "merge", "batch", "jsonp", "internal")
	}
	if rt.Internal {
		refuse("does nothing on an internal route; it belongs on the page's", "limits", "cors", "jsonp", "max_body")
	}
	r.require(rt.JSONP == "" || rt.Params[ParamName(rt.JSONP)] == nil, path+".jsonp", "is checked by weir; leave it out of params")
}

// declare keeps params from dropping a query parameter that the route itself reads.
func (rt *Route) declare(name string) {
	if name != "" && rt.Params != nil && rt.Params[ParamName(name)] == nil {
		param := &Param{Repeat: true}
		param.setDefaults()
		rt.Params[ParamName(name)] = param
	}
}

// ItemParams returns the names of the parameters that the route's tags and exists can refer to.
func (rt *Route) ItemParams(pattern route.Pattern) []string {
	if rt.Batch != nil {
		return append(rt.Params.Of(pattern), BatchID)
	}
	return rt.Params.Of(pattern)
}
