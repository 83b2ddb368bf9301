package node

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirproxy/weir/client"
	"github.com/weirproxy/weir/internal/backup"
	"github.com/weirproxy/weir/internal/bus"
	"github.com/weirproxy/weir/internal/bus/jetstream"
	"github.com/weirproxy/weir/internal/config"
	"github.com/weirproxy/weir/internal/datadir"
	"github.com/weirproxy/weir/internal/dedupe"
	"github.com/weirproxy/weir/internal/desk"
	"github.com/weirproxy/weir/internal/stream"
)

// Whereabouts say where a node has last kept its bus, so that a change of engine strands nothing in silence. They are
// the file "engine" in the data folder, which a node that has only ever used that folder lacks.
type whereabouts struct {
	Shared   string `json:"shared,omitempty"` // the key, with a namespace
	RabbitMQ bool   `json:"rabbitmq,omitempty"`
	// LeftEmpty says that the node has stopped in order, and saw no backlog then.
	LeftEmpty bool `json:"left_empty,omitempty"`
}

func whereaboutsOf(b config.Bus) whereabouts {
	w := whereabouts{RabbitMQ: b.RabbitMQ != nil}
	if b.Cluster != nil {
		w.Shared = "bus.cluster"
	} else if b.NATS != nil {
		w.Shared = "bus.nats with the namespace " + b.NATS.Namespace
	}
	return w
}

func whereaboutsFile(cfg *config.Config) string { return filepath.Join(cfg.Data, "engine") }

func lastWhereabouts(cfg *config.Config) (last whereabouts, err error) {
	text, err := os.ReadFile(whereaboutsFile(cfg))
	if errors.Is(err, fs.ErrNotExist) {
		return last, nil
	} else if err == nil {
		err = json.Unmarshal(text, &last)
	}
	if err != nil {
		return last, fmt.Errorf("cannot read %s: %w", whereaboutsFile(cfg), err)
	}
	return last, nil
}

// saveWhereabouts writes nothing that the folder says already, so that weir starts on a full disk.
func saveWhereabouts(cfg *config.Config, leftEmpty bool) error {
	now := whereaboutsOf(cfg.Bus)
	now.LeftEmpty = leftEmpty && now != whereabouts{}
	if last, err := lastWhereabouts(cfg); err == nil && last == now {
		return nil
	}
	text, _ := json.Marshal(now) // text and flags always encode
	return datadir.WriteFile(whereaboutsFile(cfg), append(text, '\n'))
}

const howToMove = "start it as it was, and either let that drain or run weir backup; then start the new engine on an empty data folder, and run weir restore"

// checkNothingStranded refuses a start that would leave work behind in the last engine.
func checkNothingStranded(cfg *config.Config, own *stream.Engine) error {
	now := whereaboutsOf(cfg.Bus)
	last, err := lastWhereabouts(cfg)
	switch {
	case err != nil:
		return err
	case last.LeftEmpty:
	case last.Shared != "" && last.Shared != now.Shared, last.RabbitMQ && !now.RabbitMQ:
		left := last.Shared
		if last.RabbitMQ && !now.RabbitMQ {
			left = "bus.rabbitmq"
		}
		return fmt.Errorf("this node last ran with %s, where there may be a backlog that it would leave behind: %s; or to leave it, remove %s",
			left, howToMove, whereaboutsFile(cfg))
	}
	if now.Shared == "" || last.Shared != "" {
		return nil
	}
	own.Expect(int64(cfg.Bus.MaxDisk))
	held, err := backup.Held(own)
	if work := describeWork(held); err == nil && work != "" {
		return fmt.Errorf("the data folder %s holds %s, which %s would leave behind: %s", cfg.Data, work, now.Shared, howToMove)
	}
	if held.EndedJobs > 0 {
		slog.Warn("the records of jobs that have ended stay in the data folder, and are not shared", "jobs", held.EndedJobs)
	}
	return err
}

func describeWork(held client.Holdings) string {
	var parts []string
	for _, kind := range []struct {
		n    int
		name string
	}{
		{held.Messages, "messages in backlogs"},
		{held.Delayed, "delayed messages"},
		{held.DeadLetters, "dead letters"},
		{held.OpenJobs, "open jobs"},
		{held.Groups + held.Queues, "groups and queues made through the API"},
	} {
		if kind.n > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d", kind.name, kind.n))
		}
	}
	if parts == nil {
		return ""
	}
	return "work (" + strings.Join(parts, ", ") + ")"
}

// inPlaceOfJetStream returns an engine that does not open over a backlog in JetStream.
func inPlaceOfJetStream(open bus.Opener) bus.Opener {
	return func(store *stream.Engine, keys *dedupe.Table) (bus.Engine, error) {
		if n, err := jetstream.Backlog(store); err != nil {
			return nil, err
		} else if n > 0 {
			return nil, fmt.Errorf("JetStream holds %s, which bus.rabbitmq would leave behind: %s", describeWork(client.Holdings{Messages: n}), howToMove)
		}
		return open(store, keys)
	}
}

// isEmpty reports whether the works are known to hold nothing that waits.
func isEmpty(r desk.Report) bool {
	return r.Known && r.Bus.Delayed == 0 &&
		!slices.ContainsFunc(r.Bus.Groups, func(g client.Group) bool { return g.Backlog+g.Dead > 0 || g.Stalled != "" }) &&
		!slices.ContainsFunc(r.Queues, func(q client.Queue) bool { return q.Backlog > 0 })
}
