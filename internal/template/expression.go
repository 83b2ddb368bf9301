package template

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/vm"

	"github.com/weirproxy/weir/internal/exchange"
)

// A Subject is what an expression is about: a reply, or a message.
type Subject struct {
	Status int
	Topic  string
	Header exchange.Header
	// Body is seen as its JSON value if it has one, and otherwise as its text.
	Body []byte
}

type variables struct {
	Body    any               `expr:"body"`
	Headers map[string]string `expr:"headers"`
	Status  int               `expr:"status"`
	Topic   string            `expr:"topic"`
}

type expression struct {
	text    string
	program *vm.Program
}

func (e expression) String() string { return e.text }

// IsSet reports whether there is an expression.
func (e expression) IsSet() bool { return e.program != nil }

func (e *expression) compile(text []byte, options ...expr.Option) (err error) {
	e.text = string(text)
	e.program, err = expr.Compile(e.text, append(options, expr.Env(variables{}), expr.Patch(lowerHeaderNames{}))...)
	if fault, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s, at character %d of the expression", fault.Message, fault.From+1)
	}
	return err
}

// A Condition is an expr-lang expression that is true or false.
type Condition struct{ expression }

// UnmarshalText compiles a condition.
func (c *Condition) UnmarshalText(text []byte) error { return c.compile(text, expr.AsBool()) }

// Holds evaluates the condition.
func (c Condition) Holds(s Subject) (bool, error) {
	result, err := c.run(s, asFloat)
	return result == true, err
}

// A Transform is an expr-lang expression that makes a new body.
type Transform struct{ expression }

// UnmarshalText compiles a transform.
func (t *Transform) UnmarshalText(text []byte) error { return t.compile(text) }

// Apply returns the expression's value as JSON. An integer too large to calculate with keeps its digits.
func (t Transform) Apply(s Subject) ([]byte, error) {
	result, err := t.run(s, func(n json.Number) any {
		if strings.ContainsAny(n.String(), ".eE") {
			return asFloat(n)
		}
		return n
	})
	if err != nil {
		return nil, err
	}
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(result)
	return bytes.TrimSpace(text.Bytes()), err
}

// lowerHeaderNames lets an expression spell a header's name in any letter case.
type lowerHeaderNames struct{}

func (lowerHeaderNames) Visit(node *ast.Node) {
	var object, key ast.Node
	switch n := (*node).(type) {
	case *ast.MemberNode:
		object, key = n.Node, n.Property
	case *ast.BinaryNode:
		if n.Operator == "in" {
			object, key = n.Right, n.Left
		}
	}
	if variable, ok := object.(*ast.IdentifierNode); ok && variable.Value == "headers" {
		if name, ok := key.(*ast.StringNode); ok {
			name.Value = strings.ToLower(name.Value)
		}
	}
}

var machines = sync.Pool{New: func() any { return new(vm.VM) }}

// run is told what to make of a number that is no int.
func (e expression) run(s Subject, other func(json.Number) any) (any, error) {
	env := variables{Body: decode(s.Body, other), Headers: make(map[string]string, len(s.Header)), Status: s.Status, Topic: s.Topic}
	for _, f := range s.Header {
		name := strings.ToLower(f.Name)
		if earlier, repeated := env.Headers[name]; repeated {
			f.Value = earlier + ", " + f.Value
		}
		env.Headers[name] = f.Value
	}
	machine := machines.Get().(*vm.VM)
	defer machines.Put(machine)
	result, err := machine.Run(e.program, env)
	if fault, ok := errors.AsType[*file.Error](err); ok {
		return nil, errors.New(fault.Message)
	}
	return result, err
}

func decode(body []byte, other func(json.Number) any) any {
	text := bytes.TrimPrefix(body, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil || len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return string(body)
	}
	return exactNumbers(value, other)
}

// exactNumbers turns each json.Number into an int where that loses nothing.
func exactNumbers(value any, other func(json.Number) any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return int(n)
		}
		return other(v)
	case []any:
		for i := range v {
			v[i] = exactNumbers(v[i], other)
		}
	case map[string]any:
		for key := range v {
			v[key] = exactNumbers(v[key], other)
		}
	}
	return value
}

func asFloat(n json.Number) any {
	f, _ := n.Float64() // out of range is an infinity
	return f
}
