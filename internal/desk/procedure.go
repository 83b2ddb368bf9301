package desk

import (
	"math"

	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/problem"
)

// A procedure runs on the works.
type procedure[Args, Result any] struct {
	name string
	run  func(*Works, exchange.Client, Args) (Result, error)
}

// procedures is filled as they are defined, and does not change after.
var procedures = map[string]func(*Works, exchange.Client, exchange.Body) (exchange.Body, error){}

func define[Args, Result any](name string, run func(*Works, exchange.Client, Args) (Result, error)) procedure[Args, Result] {
	procedures[name] = func(w *Works, caller exchange.Client, body exchange.Body) (exchange.Body, error) {
		args, err := unpack[Args](body)
		if err != nil {
			return exchange.Body{}, err
		}
		result, err := run(w, caller, args)
		return pack(result), err
	}
	return procedure[Args, Result]{name, run}
}

func (p procedure[Args, Result]) call(d *Desk, caller exchange.Client, args Args) (result Result, err error) {
	if w := d.Here(); w != nil {
		return p.run(w, caller, args)
	}
	_, body, err := d.ask(caller, question{Procedure: p.name}, pack(args))
	if err != nil {
		return result, err
	}
	return unpack[Result](body)
}

func pack(value any) exchange.Body {
	data, _ := encoding.Marshal(value) // all that procedures take and give encodes
	return exchange.Whole(data)
}

func unpack[T any](body exchange.Body) (value T, err error) {
	if err = body.Gather(nil, math.MaxInt32); err == nil {
		err = decoding.Unmarshal(body.Bytes, &value)
	}
	if err != nil {
		return value, problem.Unavailable(err)
	}
	return value, nil
}
