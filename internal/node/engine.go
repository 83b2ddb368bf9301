package node

import (
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/bus/jetstream"
	"github.com/weirproxy/weir/internal/config"
)

// engineFor returns the engine of topics and groups.
func engineFor(config.Bus) bus.Opener { return jetstream.Open }
