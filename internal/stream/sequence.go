package stream

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A Record is one entry of a journal.
type Record struct {
	// Subject is words between dots. [Word] makes one of any name.
	Subject string
	Data    []byte
	Seq     uint64 // given by the journal, in order and not always one after the other

	more   int // parts after the first, each with the next sequence number
	at     time.Time
	writer string // the process, in a feed
}

func (r Record) end() uint64 { return r.Seq + uint64(r.more) }

// In a subject a dot is not text.
var wordCoding = base64.RawURLEncoding

// Word returns a name as one word of a subject.
func Word(name string) string { return wordCoding.EncodeToString([]byte(name)) }

// name returns the one that the record's subject is the Word of.
func (r Record) name() string {
	name, _ := wordCoding.DecodeString(r.Subject) // as Word has written it
	return string(name)
}

// A sequence is one stream of the server, which a journal, a table, a log or a feed is made of.
type sequence struct {
	engine *Engine
	config jetstream.StreamConfig
	prefix string // of its records' subjects
	stream jetstream.Stream
	folder *folder // nil if it is shared
	// has reports whether there is known to be a record after a sequence number with a subject that a filter takes.
	has func(after uint64, filter string) bool
}

// A kind says how a sequence is named: in a namespace, and on a node's own server.
type kind struct{ shared, name, prefix string }

var (
	journalKind = kind{"journal", "WEIR_", "weir."}
	tableKind   = kind{"table", "KV_", "$KV."}
	logKind     = kind{"log", "LOG_", "log."}
)

func (e *Engine) sequence(k kind, name string) sequence {
	s := sequence{engine: e, has: func(uint64, string) bool { return false }}
	if e.shared == nil {
		s.config.Name, s.prefix = k.name+name, k.prefix+name+"."
		s.folder = e.host.folderOf(s.config.Name)
	} else {
		s.config.Name = e.shared.namespace + "_" + k.shared + "_" + name
		s.prefix = e.shared.namespace + "." + k.shared + "." + name + "."
	}
	s.config.Subjects = []string{s.prefix + ">"}
	return s
}

// declare finds the stream, and makes it if need be. It writes nothing to one that is as it should be, so that weir
// starts on a full disk.
func (s *sequence) declare(ctx context.Context) (err error) {
	js, config := s.engine.js, s.config
	stream, err := js.Stream(ctx, config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		s.stream, err = s.create(ctx)
		return err
	} else if err != nil {
		return err
	}
	has := stream.CachedInfo().Config
	if has.Storage != jetstream.FileStorage || has.PersistMode != jetstream.DefaultPersistMode {
		return fmt.Errorf("the stream %s is set to confirm what is not on disk", config.Name)
	}
	config.Replicas = has.Replicas
	if has.MaxAge != config.MaxAge || max(has.MaxMsgs, 0) != config.MaxMsgs {
		if _, err := js.UpdateStream(ctx, config); err != nil {
			slog.Warn("a stream keeps its old limits until the next start", "stream", config.Name, "error", err)
		}
	}
	s.stream = stream
	return nil
}

func (s *sequence) create(ctx context.Context) (jetstream.Stream, error) {
	config, fewest := s.config, 0
	if s.engine.shared != nil {
		config.Replicas, fewest = s.engine.shared.replicas()
	}
	for ; ; config.Replicas-- {
		stream, err := s.engine.js.CreateStream(ctx, config)
		if config.Replicas <= fewest || !hasCode(err, errNoPeers) {
			return stream, err
		}
	}
}

// replay declares a stream of the node's own, and visits all of its records.
func (s *sequence) replay(visit func(Record) error) error {
	err := s.engine.ask(s.declare)
	if err == nil {
		err = s.folder.adopt()
	}
	if err != nil {
		return err
	}
	return s.Read(0, s.stream.CachedInfo().State.LastSeq, ">").each(visit)
}
