package stream

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// replayBatch records of the largest size fit in what the server lets a connection have pending.
const replayBatch = 50

// A Log holds records for a time, each under any name. A record is on disk when Append returns.
type Log struct {
	engine *Engine
	stream jetstream.Stream
	folder *folder
	prefix string
}

// OpenLog returns the log with this name, and makes it if need be.
func OpenLog(ctx context.Context, e *Engine, name string, maxAge time.Duration) (Log, error) {
	prefix := "log." + name + "."
	stream, err := e.declare(ctx, jetstream.StreamConfig{Name: "LOG_" + name, Subjects: []string{prefix + "*"}, MaxAge: maxAge})
	if err != nil {
		return Log{}, err
	}
	folder := e.folderOf("LOG_" + name)
	return Log{e, stream, folder, prefix}, folder.adopt()
}

// Append adds a record of at most 1MB. After a fault of the disk it may be there twice.
func (l Log) Append(name string, record []byte) error {
	return l.engine.write(l.folder, func(ctx context.Context) error {
		_, err := l.engine.js.Publish(ctx, l.prefix+Word(name), record)
		return err
	})
}

// Replay visits every record, the oldest first.
func (l Log) Replay(ctx context.Context, visit func(name string, record []byte, at time.Time)) error {
	reader, err := l.stream.CreateConsumer(ctx, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true})
	if err != nil {
		return err
	}
	for {
		batch, err := reader.FetchNoWait(replayBatch)
		if err != nil {
			return err
		}
		visited := 0
		for msg := range batch.Messages() {
			meta, err := msg.Metadata()
			if err != nil {
				return err
			}
			name, err := keyCoding.DecodeString(strings.TrimPrefix(msg.Subject(), l.prefix))
			if err != nil {
				return fmt.Errorf("%s: %w", msg.Subject(), err)
			}
			visit(string(name), msg.Data(), meta.Timestamp)
			visited++
		}
		if err := batch.Error(); err != nil {
			return err
		}
		if visited < replayBatch { // which a slow server causes too
			if info, err := reader.Info(ctx); err != nil || info.NumPending == 0 {
				return err
			}
		}
	}
}
