package template

import (
	"iter"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Source is the part of a request that a reference reads.
type Source uint8

// The sources.
const (
	Param  Source = iota // {sku}
	IP                   // {ip}
	Header               // {header.X-Token}
	Cookie               // {cookie.region}
	Query                // {query.q}
	JWT                  // {jwt.sub}
	Body                 // {body.sku}
	Parts                // {parts.item.shop_id}, which only a page can fill in
)

// A Ref is one {reference} in a template.
type Ref struct {
	Source Source
	Name   string
	index  int // of a parameter, once bound
}

func (r Ref) String() string {
	return "{" + [...]string{"", "", "header.", "cookie.", "query.", "jwt.", "body.", "parts."}[r.Source] + r.Name + "}"
}

// Is reports whether two references are written alike.
func (r Ref) Is(other Ref) bool { return r.Source == other.Source && r.Name == other.Name }

// NamesCookie reports whether the reference is to this cookie. A final * stands for any ending.
func (r Ref) NamesCookie(name string) bool {
	prefix, wild := strings.CutSuffix(r.Name, "*")
	return r.Source == Cookie && (name == r.Name || wild && strings.HasPrefix(name, prefix))
}

// First returns the request's first value for the reference, or "".
func (r Ref) First(req *exchange.Request) string {
	for value := range r.Values(req) {
		return value
	}
	return ""
}

// Values yields what the request holds for the reference: nothing, one value, or several if the
// client repeated it.
func (r Ref) Values(req *exchange.Request) iter.Seq[string] {
	return func(yield func(string) bool) { r.values(req, yield) }
}

func (r Ref) values(req *exchange.Request, yield func(string) bool) {
	switch r.Source {
	case Param:
		if r.index < len(req.Params) { // a request that was refused may lack the query's
			yield(req.Params[r.index])
		}
	case IP:
		yield(req.IP)
	case Header:
		if strings.EqualFold(r.Name, "Host") {
			yield(req.Host)
			return
		}
		for value := range req.Header.Values(r.Name) {
			if !yield(value) {
				return
			}
		}
	case Cookie:
		for cookie := range req.Header.Cookies() {
			if r.NamesCookie(cookie.Name()) && !yield(cookie.Value()) {
				return
			}
		}
	case Query:
		formValues(req.Query(), r.Name, yield)
	case JWT:
		yieldAll(members(gjson.Parse(req.Claims), r.Name, equal), yield)
	case Body:
		if body, isJSON := bodyOf(req); isJSON {
			yieldAll(members(gjson.Parse(body), r.Name, strings.EqualFold), yield) // as some backends read it
		} else if req.Header.MediaType() == "application/x-www-form-urlencoded" {
			formValues(body, r.Name, yield)
		}
	}
}

func bodyOf(req *exchange.Request) (body string, isJSON bool) {
	body = strings.TrimLeft(string(req.Body.Bytes), "\uFEFF \t\r\n")
	return body, strings.HasPrefix(body, "{") || strings.HasPrefix(body, "[") // which many clients label as a form
}

// Elements returns the reference's one value, or each element if that is a JSON array. It fails if one of
// them is missing, empty or an object.
func (r Ref) Elements(req *exchange.Request) (elements []string, ok bool) {
	body, isJSON := bodyOf(req)
	if r.Source != Body || !isJSON {
		value := r.First(req)
		return []string{value}, value != ""
	}
	found := append(members(gjson.Parse(body), r.Name, equal), members(gjson.Parse(body), r.Name, strings.EqualFold)...)
	if len(found) == 0 {
		return nil, false
	}
	for _, element := range found[0].Array() {
		if element.Type == gjson.JSON || element.String() == "" {
			return nil, false
		}
		elements = append(elements, element.String())
	}
	return elements, true
}

func yieldAll(values []gjson.Result, yield func(string) bool) {
	for _, value := range values {
		if !yield(value.String()) {
			return
		}
	}
}

func formValues(form, name string, yield func(string) bool) {
	for pair := range exchange.QueryPairs(form) {
		if exchange.UnescapeQuery(pair.Name()) == name && !yield(exchange.UnescapeQuery(pair.Value())) {
			return
		}
	}
}
