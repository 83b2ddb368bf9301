package desk

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/weirproxy/weir/internal/cluster"
	"github.com/weirproxy/weir/internal/config"
)

// describe returns what the other nodes are told of a configuration. The keys are as the API shows them, without secrets.
func describe(cfg *config.Config) cluster.File {
	keys := map[string]any{}
	for name, g := range cfg.Groups {
		keys["group "+name] = g.Keys()
	}
	for name, q := range cfg.Queues {
		keys["queue "+name] = q.Keys()
	}
	for name, s := range cfg.Schedules {
		keys["schedule "+name] = []any{s.Rule(), s.Queue, s.Payload, s.Priority}
	}
	return cluster.File{Keys: digest(keys), Names: digest(slices.Sorted(maps.Keys(keys))), Count: len(keys), Loaded: time.Now()}
}

func digest(value any) string {
	text, _ := json.Marshal(value) // the API's types all encode
	return fmt.Sprintf("%.4x", sha256.Sum256(text))
}
