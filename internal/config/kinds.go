package config

import (
	"net/http"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
	"github.com/weirproxy/weir/internal/template"
	"github.com/weirproxy/weir/internal/topic"
)

// checkKind finds the keys that would do nothing on a page, a batch, or a route that stores requests or is internal.
func (rt *Route) checkKind(r *report, path string) {
	if rt.Stores() {
		rt.checkStoring(r, path)
	} else {
		r.refuse(path, "needs publish or queue", "identity")
	}
	rt.Job.check(r, path+".job")
	if rt.Queue == "" {
		r.refuse(path, "needs queue", "job")
	}
	if rt.Merge != nil {
		rt.Merge.check(r, path+".merge")
		r.refuse(path, "does nothing on a merge; it belongs on the parts' routes", "upstream", "path", "timeout", "batch", "headers.request")
		r.require(rt.Cache.Off || !r.has(path+".cache"), path+".cache", "only a merge's parts are cached, by their own routes")
		rt.declare(rt.Merge.Select)
		r.require(rt.JSONP != rt.Merge.Select || rt.JSONP == "", path+".jsonp", "is also merge.select")
	}
	if rt.Batch != nil {
		rt.Batch.check(r, path+".batch")
		r.refuse(path, "does not work on a batch", "cache.warm")
		r.require(!rt.Cache.Off, path+".cache", "a batch needs the cache")
		r.require(!rt.Cache.Ignore.Query.Match(rt.Batch.Param), path+".batch.param", "is also under cache.ignore")
		rt.declare(rt.Batch.Param)
		if rt.Params[ParamName(rt.Batch.Param)] != nil {
			rt.Params[ParamName(rt.Batch.Param)].list = true
		}
		r.require(rt.Path == nil || !rt.Path.HasQuery || slices.ContainsFunc(slices.Concat(rt.Path.Path.Refs(), rt.Path.Query.Refs()),
			func(ref template.Ref) bool { return ref.Name == rt.Batch.Param }), path+".path", "its query leaves out the ids; add {query.%s}", rt.Batch.Param)
		r.require(rt.JSONP != rt.Batch.Param || rt.JSONP == "", path+".jsonp", "is also batch.param")
	}
	if !slices.ContainsFunc(rt.Match, func(p route.Pattern) bool { return p.Method == "" || p.Method == http.MethodGet }) && len(rt.Match) > 0 {
		r.refuse(path, "needs a pattern that takes GET", "merge", "batch", "jsonp", "internal")
	}
	if rt.Internal {
		r.refuse(path, "does nothing on an internal route; it belongs on the page's", "limits", "cors", "jsonp", "max_body")
	}
	r.require(rt.JSONP == "" || rt.Params[ParamName(rt.JSONP)] == nil, path+".jsonp", "is checked by weir; leave it out of params")
}

func (rt *Route) checkStoring(r *report, path string) {
	pointless := "does nothing on a route with a queue"
	if rt.Publish != nil {
		pointless = "does nothing on a route that publishes"
		err := topic.Check(strings.Join(rt.Publish.Literals(), "x"))
		r.require(err == nil, path+".publish", `%q is not a topic; write one such as user.registered or "order.{kind}"`, rt.Publish)
		r.refuse(path, pointless, "path", "queue")
	}
	if rt.Queue != "" && rt.CORS != nil { // so that a page can follow its job
		rt.CORS.Expose = append(rt.CORS.Expose, "Location", "Weir-Job")
		if rt.CORS.Methods != nil {
			rt.CORS.Methods = append(rt.CORS.Methods, http.MethodGet)
		}
	}
	r.refuse(path, pointless, "upstream", "merge", "batch", "timeout", "jsonp", "internal", "fallback.upstream")
	r.require(rt.Cache.Off || !r.has(path+".cache"), path+".cache", "%s", pointless)
	r.require(rt.MaxBody <= MaxMessage, path+".max_body", "a stored body is at most %s", MaxMessage)
	for i, p := range rt.Match {
		r.require(!(&exchange.Request{Method: p.Method}).IsSafe(), index(path+".match", i), "a %s must change nothing; take a POST", p.Method)
	}
	for i := range rt.Limits {
		r.refuse(index(path+".limits", i), pointless, "divert")
	}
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
