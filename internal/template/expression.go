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

// A Condition is an expr-lang expression that is true or false of a reply.
type Condition struct {
	text    string
	program *vm.Program
}

type reply struct {
	Body    any               `expr:"body"`
	Headers map[string]string `expr:"headers"`
	Status  int               `expr:"status"`
}

func (c Condition) String() string { return c.text }

// IsSet reports whether there is an expression.
func (c Condition) IsSet() bool { return c.program != nil }

// UnmarshalText compiles an expression.
func (c *Condition) UnmarshalText(text []byte) (err error) {
	c.text = string(text)
	c.program, err = expr.Compile(c.text, expr.Env(reply{}), expr.AsBool(), expr.Patch(lowerHeaderNames{}))
	if fault, ok := errors.AsType[*file.Error](err); ok {
		return fmt.Errorf("%s, at character %d of the expression", fault.Message, fault.From+1)
	}
	return err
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

// Holds evaluates the condition. The body is its JSON value if it has one, and otherwise its text.
func (c Condition) Holds(status int, header exchange.Header, body []byte) (bool, error) {
	env := reply{Body: decode(body), Headers: make(map[string]string, len(header)), Status: status}
	for _, f := range header {
		name := strings.ToLower(f.Name)
		if earlier, repeated := env.Headers[name]; repeated {
			f.Value = earlier + ", " + f.Value
		}
		env.Headers[name] = f.Value
	}
	machine := machines.Get().(*vm.VM)
	defer machines.Put(machine)
	result, err := machine.Run(c.program, env)
	if fault, ok := errors.AsType[*file.Error](err); ok {
		return false, errors.New(fault.Message)
	}
	return result == true, err
}

func decode(body []byte) any {
	text := bytes.TrimPrefix(body, []byte("\uFEFF"))
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var value any
	if decoder.Decode(&value) != nil || len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		return string(body)
	}
	return exactNumbers(value)
}

// exactNumbers turns each json.Number into an int where that loses nothing, and else into a float.
func exactNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return int(n)
		}
		f, _ := v.Float64() // out of range is an infinity
		return f
	case []any:
		for i := range v {
			v[i] = exactNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = exactNumbers(v[key])
		}
	}
	return value
}
