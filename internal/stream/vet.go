package stream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/weirproxy/weir/internal/config"
)

const (
	leastPayload = 512 << 10
	headroom     = 8 << 10 // for a message's header
	vetAgainIn   = 10 * time.Second
	// vetWait is how long a start waits for the verdict, after which it serves reads meanwhile.
	vetWait = 3 * time.Second

	probeRecords = 16
	// No fsync that reaches a disk is quicker than this, and no write to the page cache is as slow.
	quickestFsync = 15 * time.Microsecond
)

// unfit is the error for a server that answers, and will not do.
type unfit struct{ error }

func unfitf(format string, args ...any) error { return unfit{fmt.Errorf(format, args...)} }

// A vetting checks an external server until it has passed once.
type vetting struct {
	engine *Engine
	config *config.NATS

	mu      sync.Mutex
	passed  bool
	verdict error
	judged  time.Time
}

func (v *vetting) vet() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.passed || time.Since(v.judged) < vetAgainIn {
		return v.verdict
	}
	err := v.check()
	if denied := v.engine.conn.LastError(); errors.Is(err, errSilent) && errors.Is(denied, nats.ErrPermissionViolation) {
		err = unfit{denied}
	}
	if errors.As(err, new(unfit)) {
		if v.judged.IsZero() || v.verdict.Error() != err.Error() {
			slog.Error("NATS is not used", "error", err)
		}
		v.judged = time.Now()
	} else if err != nil {
		return err
	}
	v.passed, v.verdict = err == nil, err
	return err
}

func (v *vetting) check() error {
	e := v.engine
	if !e.conn.IsConnected() {
		return errOutOfReach
	}
	var major, minor int
	_, _ = fmt.Sscanf(e.conn.ConnectedServerVersion(), "%d.%d", &major, &minor) // what is no version is too old
	if major < 2 || major == 2 && minor < 12 {
		return unfitf("the server has version %s, and weir needs the atomic batches of 2.12 or later", e.conn.ConnectedServerVersion())
	}
	if most := e.conn.MaxPayload(); most < leastPayload {
		return unfitf("the server's max_payload is %s, and weir needs %s at least", config.Size(most), config.Size(leastPayload))
	}
	err := within(e.open, sharedTimeout, func(ctx context.Context) error {
		account, err := e.js.AccountInfo(ctx)
		if err == nil && account.Limits.MaxBytesRequired {
			return unfitf("the account has max_bytes_required, and weir's streams share one bus.max_disk in place of a limit each")
		}
		return err
	})
	if errors.Is(err, jetstream.ErrJetStreamNotEnabled) && e.conn.ConnectedClusterName() == "" || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return unfitf("JetStream is not enabled on the server, or not for this account")
	}
	replicas, _ := e.shared.replicas()
	if err == nil && replicas > 1 && e.conn.ConnectedClusterName() == "" {
		return unfitf("replicas is %d, and the server is in no cluster", replicas)
	}
	if err != nil || !v.config.RequireFsync {
		return err
	}
	return v.checkFsync()
}

// checkFsync finds out by trial, since a server tells its sync_interval only to its operators. It compares a stream of
// one replica with one that is told not to wait for the disk. A cluster chooses where those go.
func (v *vetting) checkFsync() error {
	unsynced, _, err := v.probe(jetstream.AsyncPersistMode)
	if err != nil {
		return v.refusedProbe(err)
	}
	quickest, server, err := v.probe(jetstream.DefaultPersistMode)
	switch {
	case err != nil:
		return v.refusedProbe(err)
	case quickest < 2*unsynced+quickestFsync:
		return unfitf("the server confirms a write in %s, so before it is on disk, and a loss of power would lose confirmed messages; "+
			"set `sync_interval: always` in its jetstream block, or accept that with `require_fsync: false` in bus.nats", quickest)
	case v.engine.conn.ConnectedClusterName() != "":
		slog.Info("one server of NATS has been found to wait for the disk; the others must have sync_interval: always too", "server", server)
	}
	return nil
}

// probe returns the quickest write to a temporary stream, and the server that has had it.
func (v *vetting) probe(mode jetstream.PersistModeType) (quickest time.Duration, server string, err error) {
	e, name := v.engine, v.config.Namespace+"_probe_"+rand.Text()
	defer within(context.Background(), time.Second, func(ctx context.Context) error { return e.js.DeleteStream(ctx, name) }) //nolint:errcheck // it holds nothing
	err = within(e.open, sharedTimeout, func(ctx context.Context) error {
		probe, err := e.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: name, Subjects: []string{v.config.Namespace + ".probe." + name}, MaxAge: time.Minute, PersistMode: mode,
		})
		if err != nil {
			return err
		}
		if place := probe.CachedInfo().Cluster; place != nil {
			server = place.Leader
		}
		quickest, err = v.quickestWrite(ctx, probe)
		return err
	})
	return quickest, server, err
}

// refusedProbe lets a server pass that weir is using already, or an account that is full would keep all nodes from
// starting.
func (v *vetting) refusedProbe(refusal error) error {
	if !errors.As(refusal, new(*jetstream.APIError)) || hasCode(refusal, errUnavailable, errNoPeers) {
		return refusal
	}
	lease := NewLease(v.engine).rows.config.Name
	if within(v.engine.open, sharedTimeout, func(ctx context.Context) error {
		_, err := v.engine.js.Stream(ctx, lease)
		return err
	}) != nil {
		return unfitf("the server refuses to make a stream: %w", refusal)
	}
	slog.Warn("cannot check that NATS still waits for the disk", "error", refusal)
	return nil
}

// quickestWrite sends records all at once, and returns the least time between two by the server's own clock. Neither
// the network nor other work on the server makes that less.
func (v *vetting) quickestWrite(ctx context.Context, probe jetstream.Stream) (time.Duration, error) {
	subject := probe.CachedInfo().Config.Subjects[0]
	for i := range probeRecords {
		if _, err := v.engine.send(ctx, &nats.Msg{Subject: subject}, i == probeRecords-1); err != nil {
			return 0, err
		}
	}
	quickest, before := time.Duration(math.MaxInt64), time.Time{}
	for seq := range uint64(probeRecords) {
		msg, err := probe.GetMsg(ctx, seq+1)
		if err != nil {
			return 0, err
		}
		quickest, before = min(quickest, msg.Time.Sub(before)), msg.Time
	}
	return quickest, nil
}
