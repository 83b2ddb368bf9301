package api

import (
	"reflect"

	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/jobs"
	"github.com/weirproxy/weir/internal/route"
)

// An endpoint is one call of the API, with all that the OpenAPI document says of it.
type endpoint struct {
	pattern, id, summary, tag string
	may                       *rule
	// owners says that the call is for the node that runs the bus.
	owners bool
	operation
	params []param
	// statuses are beside those that follow from the rest.
	statuses map[int]string
}

// An operation is a handler, with what it takes and gives.
type operation struct {
	serve       handler
	body, reply content
}

// A content is JSON of a type, or bytes of a media type. The zero one is no body.
type content struct {
	json     reflect.Type
	media    string
	optional bool
}

func jsonOf[T any]() content { return content{json: reflect.TypeFor[T](), media: "application/json"} }

// answer serves a call that has no body.
func answer[Reply any](do func(*call) (Reply, error)) operation {
	return gives[Reply](func(c *call) error { return c.reply(do(c)) })
}

// gives is for a handler that writes its JSON by itself.
func gives[Reply any](serve handler) operation {
	return operation{serve: serve, reply: jsonOf[Reply]()}
}

// sends is for one whose reply is of another media type.
func sends(media string, serve handler) operation {
	return operation{serve: serve, reply: content{media: media}}
}

// change serves a call that has a body, and perhaps a name in its path.
func change[Body, Reply any](do func(name string, body Body) (Reply, error)) operation {
	return changeOf(func(*call) struct{} { return struct{}{} }, func(_ struct{}, name string, body Body) (Reply, error) { return do(name, body) })
}

func changeBus[Body, Reply any](do func(b *bus.Bus, name string, body Body) (Reply, error)) operation {
	return changeOf(func(c *call) *bus.Bus { return c.bus }, do)
}

func changeJobs[Body, Reply any](do func(j *jobs.Jobs, name string, body Body) (Reply, error)) operation {
	return changeOf(func(c *call) *jobs.Jobs { return c.jobs }, do)
}

func changeOf[Subject, Body, Reply any](subject func(*call) Subject, do func(Subject, string, Body) (Reply, error)) operation {
	return operation{body: jsonOf[Body](), reply: jsonOf[Reply](), serve: func(c *call) error {
		var body Body
		if err := c.decode(&body); err != nil {
			return err
		}
		return c.reply(do(subject(c), c.name(), body))
	}}
}

// A detail adds to an endpoint's description what its handler's type does not say.
type detail func(*endpoint)

// takes is for a handler that reads the body by itself.
func takes[Body any](e *endpoint) { e.body = jsonOf[Body]() }

func mayTake[Body any](e *endpoint) {
	takes[Body](e)
	e.body.optional = true
}

func takesBytes(media string) detail { return func(e *endpoint) { e.body = content{media: media} } }

func status(code int, meaning string) detail { return func(e *endpoint) { e.statuses[code] = meaning } }

func inQuery(name string, schema object, meaning string) detail {
	return param{Name: name, In: "query", Schema: schema, Description: meaning}.addTo
}

func inHeader(name, meaning string) detail {
	return param{Name: name, In: "header", Schema: text, Description: meaning}.addTo
}

type param struct {
	Name        string `json:"name"`
	In          string `json:"in"`
	Description string `json:"description,omitempty"`
	Required    bool   `json:"required,omitempty"`
	Schema      object `json:"schema"`
}

func (p param) addTo(e *endpoint) { e.params = append(e.params, p) }

// section returns the function that adds the endpoints with one tag.
func (a *API) section(tag string, owners bool) func(pattern, id, summary string, may *rule, op operation, details ...detail) {
	return func(pattern, id, summary string, may *rule, op operation, details ...detail) {
		e := &endpoint{pattern: pattern, id: id, summary: summary, tag: tag, may: may, owners: owners, operation: op, statuses: map[int]string{}}
		for _, add := range details {
			add(e)
		}
		a.route(e)
		a.described = append(a.described, e)
	}
}

func (a *API) route(e *endpoint) {
	var pattern route.Pattern
	if err := pattern.UnmarshalText([]byte(e.pattern)); err != nil {
		panic(err)
	}
	a.endpoints.Add(pattern, e)
}
