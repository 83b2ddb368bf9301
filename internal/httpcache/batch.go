package httpcache

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
)

// A batch is a route whose replies hold an item for each id in the query. Each item is stored as the
// response to a request for its id alone.
type batch struct {
	*config.Batch
	listed int // the index in Params of the list, if params declares it, or else -1
	// exists reports whether the id in a request's last parameter may exist. It is nil if any may.
	exists func(*exchange.Request) bool
}

// An idList is a batch request's target, cut at its ids.
type idList struct {
	before, after string
	ids           []string // decoded, and each once
}

// split reads the ids, which may be in several parameters of one name.
func (b *batch) split(req *exchange.Request) (l idList, err error) {
	target, at := append(req.Scratch.Tail(), req.Path()...), 0
	separator := byte('?')
	var seen map[string]bool // for a long list
	for pair := range exchange.QueryPairs(req.Query()) {
		if exchange.UnescapeQuery(pair.Name()) != b.Param {
			target, separator = append(append(target, separator), pair...), '&'
			continue
		}
		if at == 0 {
			target, separator = append(append(append(target, separator), url.QueryEscape(b.Param)...), '='), '&'
			at = len(target)
		}
		list := exchange.UnescapeQuery(pair.Value())
		l.ids = slices.Grow(l.ids, min(strings.Count(list, ",")+1, b.Max))
		for id := range strings.SplitSeq(list, ",") {
			id = exchange.Trim(id)
			if id == "" || seen[id] || seen == nil && slices.Contains(l.ids, id) {
				continue
			}
			if l.ids = append(l.ids, id); len(l.ids) > b.Max {
				return l, exchange.Refuse(http.StatusBadRequest, "the parameter %s lists more than %d ids", b.Param, b.Max)
			}
			if seen != nil {
				seen[id] = true
			} else if len(l.ids) == 32 {
				seen = map[string]bool{}
				for _, id := range l.ids {
					seen[id] = true
				}
			}
		}
	}
	if len(l.ids) == 0 {
		return l, exchange.Refuse(http.StatusBadRequest, "the parameter %s must list some ids, with commas between them", b.Param)
	}
	whole := req.Scratch.Keep(target)
	l.before, l.after = whole[:at], whole[at:]
	return l, nil
}

// filter leaves out the ids that do not exist, and reports whether there were any.
func (b *batch) filter(req *exchange.Request, l *idList) bool {
	asked := len(l.ids)
	if b.exists != nil {
		l.ids = slices.DeleteFunc(l.ids, func(id string) bool {
			b.aim(req, *l, id)
			return !b.exists(req)
		})
	}
	return len(l.ids) < asked
}

// aim makes a request one for some ids. Its last parameter becomes the first of them.
func (b *batch) aim(req *exchange.Request, l idList, ids ...string) {
	target := append(req.Scratch.Tail(), l.before...)
	for i, id := range ids {
		if i > 0 {
			target = append(target, ',')
		}
		target = append(target, url.QueryEscape(id)...)
	}
	req.Target, req.Params[len(req.Params)-1] = req.Scratch.Keep(append(target, l.after...)), ids[0]
	if b.listed >= 0 {
		req.Params[b.listed] = strings.Join(ids, ",")
	}
}
