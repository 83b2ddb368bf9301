package bus

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/exchange"
	"github.com/weirproxy/weir/internal/fill"
	"github.com/weirproxy/weir/internal/message"
	"github.com/weirproxy/weir/internal/template"
)

// A Copy is a group's copy of a message.
type Copy struct {
	Delivery
	// These are what consumers get: the message's own, or the result of the group's transform.
	Shaped       message.Body
	ShapedHeader exchange.Header
}

// shape applies a group's where and transform.
func shape(cfg *config.Group, c *Copy) (wanted bool, err error) {
	defer exchange.Recover(&err)
	if c.Fault != "" {
		return false, errors.New(c.Fault)
	}
	subject := template.Subject{Topic: c.Topic, Header: c.Header, Body: c.Data}
	c.Shaped, c.ShapedHeader = c.Body, c.Header
	if cfg.Where.IsSet() {
		wanted, err = cfg.Where.Holds(subject)
		if err != nil {
			return false, fmt.Errorf("where: %w", err)
		}
		if !wanted {
			return false, nil
		}
	}
	if cfg.Transform.IsSet() {
		data, err := cfg.Transform.Apply(subject)
		if config.Size(len(data)) > config.MaxMessage {
			err = errors.New("the result is larger than " + config.MaxMessage.String())
		}
		if err != nil {
			return false, fmt.Errorf("transform: %w", err)
		}
		c.Shaped, c.ShapedHeader = message.BodyOf(data), slices.Clone(c.Header)
		c.ShapedHeader.Del("Content-Type", "Content-Encoding")
	}
	return true, nil
}

func (c Copy) values() fill.Values {
	return fill.From(c.Header, c.Shaped.Data, config.MessageParams, c.Topic, c.ID, c.Key)
}
