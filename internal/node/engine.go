package node

import (
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/bus/jetstream"
	"github.com/weirproxy/weir/internal/bus/rabbitmq"
	"github.com/weirproxy/weir/internal/config"
)

// engineFor returns the engine of topics and groups.
func engineFor(cfg config.Bus) bus.Opener {
	if cfg.RabbitMQ != nil {
		return inPlaceOfJetStream(rabbitmq.Opener(*cfg.RabbitMQ))
	}
	return jetstream.Open
}
