package guard

import (
	"net/http"
	"net/url"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/route"
)

// params are the checks on a request's parameters, in the order of its Params.
type params struct {
	path  []param // with nil for a parameter that has no checks
	query []param
}

type param struct {
	*config.Param
	name, escaped string
}

// maxRepeats bounds the values of a parameter that may be repeated.
const maxRepeats = 1000

func newParams(cfg config.Params, pattern route.Pattern) *params {
	if cfg == nil {
		return nil
	}
	var all []param
	for _, name := range cfg.Of(pattern) {
		all = append(all, param{cfg[config.ParamName(name)], name, url.QueryEscape(name)})
	}
	return &params{path: all[:len(pattern.Params)], query: all[len(pattern.Params):]}
}

// apply checks the parameters, and leaves the request with a query that has only the declared ones:
// sorted, with their defaults, and escaped anew so that no origin can find others inside them.
func (p *params) apply(req *exchange.Request) error {
	if p == nil {
		return nil
	}
	for i, declared := range p.path {
		if declared.Param != nil {
			if err := declared.Check(req.Params[i]); err != nil {
				return declared.refuse(err.Error())
			}
		}
	}
	query := req.Query()
	target, separator := append(req.Scratch.Tail(), req.Path()...), byte('?')
	for _, declared := range p.query {
		var room [4]string
		values, err := declared.values(room[:0], query)
		if err != nil {
			return err
		}
		for _, value := range values {
			target = append(append(append(target, separator), declared.escaped...), '=')
			target, separator = append(target, url.QueryEscape(value)...), '&'
		}
		req.Params = append(req.Params, append(values, "")[0])
	}
	req.Target = req.Scratch.Keep(target)
	return nil
}

// values appends the parameter's decoded values in a query.
func (p param) values(values []string, query string) ([]string, error) {
	for pair := range exchange.QueryPairs(query) {
		if exchange.UnescapeQuery(pair.Name()) != p.name {
			continue
		}
		value, err := url.QueryUnescape(pair.Value())
		switch values = append(values, value); {
		case err != nil:
			return nil, p.refuse("holds an invalid percent-encoding")
		case len(values) > 1 && !p.Repeat:
			return nil, p.refuse("is given more than once")
		case len(values) > maxRepeats:
			return nil, p.refuse("is given too many times")
		}
		if err := p.Check(value); err != nil {
			return nil, p.refuse(err.Error())
		}
	}
	switch {
	case len(values) > 0:
	case p.Required:
		return nil, p.refuse("is missing")
	case p.Default != nil:
		values = append(values, *p.Default)
	}
	return values, nil
}

func (p param) refuse(fault string) error {
	return exchange.Refuse(http.StatusBadRequest, "the parameter %s %s", p.name, fault)
}
