package api_test

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/tidwall/gjson"

	"github.com/weirproxy/weir/weirtest"
)

// A caller makes calls on a running node, and holds each to the document that the node serves.
type caller struct {
	*testing.T
	weir      *weirtest.Server
	document  *openapi3.T
	router    routers.Router
	succeeded map[string]bool // by operation
}

func newCaller(t *testing.T, configuration string) *caller {
	c := &caller{T: t, weir: weirtest.Start(t, configuration), succeeded: map[string]bool{}}
	_, text := c.send(c.request("GET /v1/openapi.json", ""))
	var err error
	c.document, err = openapi3.NewLoader().LoadFromData(text)
	c.must(err)
	c.must(c.document.Validate(t.Context()))
	c.router, err = legacy.NewRouter(c.document)
	c.must(err)
	return c
}

func (c *caller) must(err error) {
	c.Helper()
	if err != nil {
		c.Fatal(err)
	}
}

func (c *caller) request(call, body string, fields ...string) *http.Request {
	method, target, _ := strings.Cut(call, " ")
	req, err := http.NewRequestWithContext(c.Context(), method, "http://"+c.weir.API+target, strings.NewReader(body))
	c.must(err)
	req.Header.Set("Authorization", "Bearer "+c.weir.Token)
	req.Header.Set("Content-Type", "application/json")
	for _, field := range fields {
		name, value, _ := strings.Cut(field, ": ")
		req.Header.Set(name, value)
	}
	return req
}

func (c *caller) send(req *http.Request) (reply http.Response, body []byte) {
	resp, err := http.DefaultClient.Do(req)
	c.must(err)
	defer resp.Body.Close()
	if resp.Header.Get("Content-Type") != "text/event-stream" {
		body, err = io.ReadAll(resp.Body)
		c.must(err)
	}
	return *resp, body
}

// expect makes a call that the document allows, unless the status is 400.
func (c *caller) expect(status int, call, body string, fields ...string) gjson.Result {
	c.Helper()
	req := c.request(call, body, fields...)
	req.URL.Scheme, req.URL.Host = "", "" // the document's server is relative
	route, params, err := c.router.FindRoute(req)
	c.must(err)
	options := &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc}
	input := &openapi3filter.RequestValidationInput{Request: req, PathParams: params, Route: route, Options: options}
	if err := openapi3filter.ValidateRequest(c.Context(), input); (err != nil) != (status == http.StatusBadRequest) {
		c.Errorf("%s %.200s gets %d, but the document says: %v", call, body, status, err)
	}
	for name := range c.request(call, "").URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			c.Errorf("%s: the document lacks %s", call, name)
		}
	}
	resp, reply := c.send(c.request(call, body, fields...))
	if resp.StatusCode != status || route.Operation.Responses.Status(status) == nil {
		c.Fatalf("%s: want %d and that in the document, got %s %s", call, status, resp.Status, reply)
	}
	if err := openapi3filter.ValidateResponse(c.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: status, Header: resp.Header, Body: io.NopCloser(bytes.NewReader(reply)), Options: options,
	}); err != nil {
		c.Errorf("%s: %.1000v\n%s", call, err, reply)
	}
	if status < 300 {
		c.succeeded[route.Operation.OperationID] = true
	}
	return gjson.Result{Type: gjson.JSON, Raw: string(reply)}
}

func TestRealCallsOfEveryOperationFitTheDocument(t *testing.T) {
	app := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "42") }))
	defer app.Close()
	c := newCaller(t, strings.ReplaceAll(`
upstreams: {app: {servers: [APP]}}
filters: {skus: {source: APP}}
routes:
  price: {match: /price, upstream: app}
  page: {match: /page, merge: {parts: {price: /price}}}
  order: {match: POST /orders, queue: reports}
groups:
  mail: {topics: ["user.>"]}
  tiny: {topics: [tiny], max_backlog: 1}
queues: {reports: {}}
schedules: {yearly: {cron: "@yearly", queue: reports}}
`, "APP", app.URL))
	c.callNode()
	c.callGroups()
	c.callQueues()
	c.expect(200, "GET /v1/status", "")
	backup := c.expect(200, "GET /v1/backup", "").Raw
	c.expect(409, "POST /v1/restore", backup, "Content-Type: application/octet-stream")
	c.expect(200, "POST /v1/restore?merge=true", backup, "Content-Type: application/octet-stream")
	c.must(c.weir.Reload("queues: {other: {}}")) // which detaches the rest
	c.expect(200, "GET /v1/status", "")
	c.expect(409, "POST /v1/groups/tiny/pull", "")
	c.expect(409, "POST /v1/jobs", `{"queue": "reports"}`)
	for path, item := range c.document.Paths.Map() {
		for method, op := range item.Operations() {
			if !c.succeeded[op.OperationID] {
				t.Errorf("this test makes no call of %s %s", method, path)
			}
		}
	}
}

func (c *caller) callNode() {
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/v1/openapi.json", "/v1/status", "/v1/switches"} {
		c.expect(200, "GET "+path, "")
	}
	c.expect(200, "POST /v1/reload", "")
	c.expect(200, "GET /debug/pprof/goroutine?debug=1", "")
	for _, path := range []string{"/price", "/page", "/orders", "/none"} {
		c.expect(200, "POST /v1/explain", `{"url": "`+path+`"}`)
		c.expect(200, "POST /v1/explain", `{"url": "`+path+`", "method": "POST", "headers": ["Cookie: a=b"], "body": "{}", "ip": "::1"}`)
	}
	c.expect(200, "POST /v1/purge", `{"tags": ["a"], "urls": ["/price"], "prefixes": ["/p"], "routes": ["price"], "soft": true}`)
	c.expect(400, "POST /v1/purge", `{"tag": "a"}`)
	c.expect(200, "PUT /v1/switches/price", `{"mode": "cache_only", "ttl": "10m", "for": "1h"}`)
	c.expect(400, "PUT /v1/switches/price", `{"mode": "slow"}`)
	c.expect(404, "PUT /v1/switches/none", `{"mode": "off"}`)
	c.expect(200, "GET /v1/switches", "")
	c.expect(200, "PATCH /v1/upstreams/app", `{"pool": {"max": "auto", "queue": 10, "idle": 1}, "drain": []}`)
	c.expect(200, "PATCH /v1/upstreams/app", `{"pool": {"max": 8}}`)
	c.expect(400, "PATCH /v1/upstreams/app", `{"pool": {"max": 0}}`)
	c.expect(404, "PATCH /v1/upstreams/none", `{"drain": []}`)
	c.expect(200, "POST /v1/filters/skus", `{"add": ["a1", 42]}`)
	c.expect(404, "POST /v1/filters/none", `{"add": [1]}`)
}

func receipt(attempt gjson.Result, members string) string {
	return `{"receipts": [` + attempt.Get("receipt").Raw + `]` + members + `}`
}

func (c *caller) callGroups() {
	const mail = "POST /v1/groups/mail/"
	c.expect(200, mail+"pull", "")
	c.expect(200, "GET /v1/groups/mail/dead", "")
	c.expect(200, "GET /v1/stream?topics=user.*,tiny", "")
	c.expect(400, "GET /v1/stream", "")
	c.expect(201, "POST /v1/topics/user.new?qos=1", `{"id": 1}`, "Idempotency-Key: a", "Weir-Key: k")
	c.expect(200, "POST /v1/topics/user.new", `{"id": 1}`, "Idempotency-Key: a")
	c.expect(201, "POST /v1/topics/user.later", "text", "Content-Type: text/plain", "Weir-Delay: 1h")
	c.expect(400, "POST /v1/topics/user.new?qos=3", "{}")
	c.expect(201, "POST /v1/topics/tiny", "{}")
	c.expect(503, "POST /v1/topics/tiny", "{}")
	c.expect(200, "POST /v1/messages", `{"messages": [{"topic": "user.a", "body": null, "headers": {"A": "b"}, "delay": 0},
		{"topic": "user.b", "body_base64": "AAE=", "key": "b", "idempotency_key": "b"}, {"topic": "no topic"}]}`)
	c.expect(400, "POST /v1/messages", `{}`)
	got := c.expect(200, mail+"pull", `{"max": 3, "wait": "5s"}`).Get("messages").Array()
	for len(got) < 3 {
		got = append(got, c.expect(200, mail+"pull", `{"wait": 5}`).Get("messages.0"))
	}
	c.expect(200, mail+"extend", receipt(got[0], `, "lease": 60`))
	c.expect(200, mail+"ack", receipt(got[0], ""))
	c.expect(409, mail+"ack", receipt(got[0], ""))
	c.expect(400, mail+"ack", "{}")
	c.expect(200, mail+"nack", receipt(got[1], `, "requeue": false, "error": "no"`))
	c.expect(200, mail+"nack", receipt(got[2], `, "requeue": false`))
	page := c.expect(200, "GET /v1/groups/mail/dead?limit=1", "")
	c.expect(200, "GET /v1/groups/mail/dead?cursor="+page.Get("cursor").Str, "")
	c.expect(400, "GET /v1/groups/mail/dead?limit=0", "")
	c.expect(200, mail+"replay", `{"ids": [`+got[1].Get("id").Raw+`, "none"]}`)
	c.expect(200, mail+"discard", `{}`)
	c.manage("groups", "mail", `{"topics": ["a.*"], "where": "true", "qos": 2, "push": {"upstream": "app", "secret": "s"}, "max_backlog": "1GB"}`)
}

func (c *caller) manage(kind, inFile, keys string) {
	made := " /v1/" + kind + "/made"
	c.expect(200, "PUT"+made, keys)
	c.expect(400, "PUT"+made, `{"speed": 1}`)
	c.expect(409, "PUT /v1/"+kind+"/"+inFile, keys)
	c.expect(409, "POST"+made+"/pull", "{}")
	c.expect(200, "POST"+made+"/pause", "")
	c.expect(200, "POST"+made+"/resume", "")
	c.expect(200, "GET"+made, "")
	c.expect(200, "GET /v1/"+kind, "")
	c.expect(200, "DELETE"+made, "")
	c.expect(404, "GET"+made, "")
}

func (c *caller) callQueues() {
	const reports = "POST /v1/queues/reports/"
	c.expect(200, reports+"pull", "")
	c.expect(200, "GET /v1/jobs", "")
	const first = `{"queue": "reports", "payload": {"a": 1}, "priority": 9, "key": "k", "timeout": "1m", "idempotency_key": "a", "wait": 0}`
	job := " /v1/jobs/" + c.expect(201, "POST /v1/jobs", first).Get("id").Str
	c.expect(200, "POST /v1/jobs", first)
	c.expect(422, "POST /v1/jobs", `{"queue": "reports", "payload": 2}`, "Idempotency-Key: a")
	c.expect(201, "POST /v1/jobs", `{"queue": "reports", "delay": "1h"}`)
	c.expect(400, "POST /v1/jobs", `{"payload": 1}`)
	c.expect(404, "POST /v1/jobs", `{"queue": "none"}`)
	c.expect(413, "POST /v1/jobs", `{"queue": "reports", "payload": "`+strings.Repeat("a", 1<<20)+`"}`)
	c.expect(200, "POST"+job+"/cancel", "")
	c.expect(200, "POST"+job+"/retry", "")
	c.expect(409, "POST"+job+"/retry", "")
	attempt := c.expect(200, reports+"pull", `{"max": 1, "wait": "5s", "worker": "w"}`).Get("jobs.0")
	c.expect(200, reports+"extend", receipt(attempt, `, "progress": {"done": 1}`))
	c.expect(200, reports+"nack", receipt(attempt, `, "delay": "1ms", "error": "no"`))
	c.expect(409, reports+"nack", receipt(attempt, ""))
	attempt = c.expect(200, reports+"pull", `{"wait": "5s"}`).Get("jobs.0")
	c.expect(200, reports+"ack", `{"results": {`+attempt.Get("receipt").Raw+`: [1]}}`)
	c.expect(200, "GET"+job+"?wait=5s", "")
	c.expect(409, "POST"+job+"/cancel", "")
	c.expect(404, "GET /v1/jobs/none", "")
	page := c.expect(200, "GET /v1/jobs?queue=reports&limit=1", "")
	c.expect(200, "GET /v1/jobs?state=succeeded&cursor="+page.Get("cursor").Str, "")
	c.expect(400, "GET /v1/jobs?state=lost", "")
	c.manage("queues", "reports", `{"push": {"upstream": "app"}, "rate": "5/s", "timeout": "1m", "retry": {"attempts": 2}, "max_backlog": 10}`)
}

var pathParam = regexp.MustCompile(`\{\w+\}`)

func TestTheDocumentHasTheNodesMethodsAndTokens(t *testing.T) {
	c := newCaller(t, `api: {tokens: {narrow: {token: narrow, consume: [x]}}}`)
	for _, path := range []string{"/v1/status", "/v1/groups", "/v1/queues"} { // whose lists are empty, and not null
		c.expect(200, "GET "+path, "")
	}
	for template, item := range c.document.Paths.Map() {
		path := pathParam.ReplaceAllString(template, "x")
		resp, _ := c.send(c.request("TRACE "+path, ""))
		allowed := slices.DeleteFunc(strings.Split(resp.Header.Get("Allow"), ", "), func(method string) bool { return method == http.MethodHead })
		if described := slices.Sorted(maps.Keys(item.Operations())); !slices.Equal(slices.Sorted(slices.Values(allowed)), described) {
			t.Errorf("%s takes %v, and the document has %v", path, allowed, described)
		}
		for method, op := range item.Operations() {
			for status, refused := range map[int]bool{401: op.Security == nil, 403: strings.HasPrefix(op.Description, "Only")} {
				token := map[int]string{401: "wrong", 403: "narrow"}[status]
				resp, _ := c.send(c.request(method+" "+path, "", "Authorization: Bearer "+token))
				if got := resp.StatusCode == status; refused && !got || got && op.Responses.Status(status) == nil {
					t.Errorf("%s %s with a %s token gets %d, and the document says %q", method, path, token, resp.StatusCode, op.Description)
				}
			}
		}
	}
	c.expect(401, "GET /v1/openapi.json", "", "Authorization: Bearer wrong")
	c.expect(403, "GET /v1/status", "", "Authorization: Bearer narrow")

	pages, _ := filepath.Glob("../../docs/*.md")
	for _, page := range pages {
		text, err := os.ReadFile(page)
		c.must(err)
		for _, m := range regexp.MustCompile("`([A-Z]+) (/v1/[\\w./{}]+)[`?]").FindAllStringSubmatch(string(text), -1) {
			has := func(item *openapi3.PathItem) bool { return item != nil && item.GetOperation(m[1]) != nil }
			if !has(c.document.Paths.Find(m[2])) && !has(c.document.Paths.Find(m[2]+"/{name}")) {
				t.Errorf("the document lacks %s %s, of %s", m[1], m[2], page)
			}
		}
	}
}
