package api

import (
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/exchange"
)

type object = map[string]any

var text = object{"type": "string"}

// serveDocument builds the OpenAPI document when it is first asked for.
func (a *API) serveDocument() handler {
	document := sync.OnceValues(func() ([]byte, error) { return json.MarshalIndent(a.document(), "", " ") })
	return func(c *call) error {
		whole, err := document()
		if err != nil {
			return err
		}
		return c.sendJSON(http.StatusOK, func(b []byte) []byte { return append(b, whole...) })
	}
}

var pathParam = regexp.MustCompile(`\{(\w+)\}`)

func (a *API) document() object {
	paths, types := map[string]object{}, schemas{}
	types.of(jsonOf[client.Message]()) // for the stream's events
	for _, e := range a.described {
		method, path, _ := strings.Cut(strings.NewReplacer("...}", "}", "{$}", "").Replace(e.pattern), " ")
		if paths[path] == nil {
			paths[path] = object{}
		}
		paths[path][strings.ToLower(method)] = e.describe(path, types)
	}
	return object{
		"openapi": "3.1.0",
		"info": object{
			"title": "weir", "version": a.node.Status().Version,
			"description": "The API of weir's operators, publishers and consumers. Errors are problem details (RFC 9457).",
		},
		"servers":  []object{{"url": "/"}},
		"security": []object{{"token": []string{}}},
		"paths":    paths,
		"components": object{
			"schemas": types,
			"securitySchemes": object{"token": object{
				"type": "http", "scheme": "bearer", "description": "The operators' token, `api.token`, or a narrow one of `api.tokens`.",
			}},
		},
	}
}

func (e *endpoint) describe(path string, types schemas) object {
	op := object{"operationId": e.id, "summary": e.summary, "tags": []string{e.tag}, "responses": e.responses(types)}
	if e.may != nil {
		op["description"] = e.may.whom
	} else {
		op["description"], op["security"] = "This needs no token.", []object{}
	}
	var params []param
	for _, m := range pathParam.FindAllStringSubmatch(path, -1) {
		params = append(params, param{Name: m[1], In: "path", Required: true, Schema: text})
	}
	if params = append(params, e.params...); params != nil {
		op["parameters"] = params
	}
	if e.body.media != "" {
		op["requestBody"] = object{"required": e.body.json != nil && !e.body.optional, "content": types.of(e.body)}
	}
	return op
}

// responseFields are those that come with a status.
var responseFields = map[int]string{http.StatusUnauthorized: "WWW-Authenticate", http.StatusServiceUnavailable: "Retry-After"}

func (e *endpoint) responses(types schemas) object {
	problem := jsonOf[client.Error]()
	problem.media = exchange.ProblemType
	all := object{"default": object{"description": "Another error.", "content": types.of(problem)}}
	statuses := e.impliedStatuses()
	maps.Copy(statuses, e.statuses)
	for _, code := range slices.Sorted(maps.Keys(statuses)) {
		body := problem
		if code < http.StatusBadRequest {
			body = e.reply
		}
		response := object{"description": cmp.Or(statuses[code], http.StatusText(code)), "content": types.of(body)}
		if name := responseFields[code]; name != "" {
			response["headers"] = object{name: object{"required": true, "schema": text}}
		}
		all[strconv.Itoa(code)] = response
	}
	return all
}

func (e *endpoint) impliedStatuses() map[int]string {
	statuses := map[int]string{http.StatusOK: ""}
	if e.body.media != "" || e.params != nil {
		statuses[http.StatusBadRequest] = "The request is malformed, and `detail` says how."
	}
	if e.body.media != "" {
		statuses[http.StatusRequestEntityTooLarge] = "The body, or a value in it, is too large."
	}
	if e.may != nil {
		statuses[http.StatusUnauthorized] = "The bearer token is missing or wrong."
	}
	if e.may != nil && e.may != anyToken {
		statuses[http.StatusForbidden] = "The token may not make this call."
	}
	if e.owners {
		statuses[http.StatusServiceUnavailable] = "The bus is out of reach, or has no room. A write may or may not be stored; send it again with the same idempotency key."
	}
	return statuses
}
