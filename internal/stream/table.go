package stream

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// A Table maps any names to values that are stored as JSON. A change is on disk when it returns.
type Table[T any] struct {
	engine *Engine
	bucket jetstream.KeyValue
	folder *folder
}

// The engine's keys are subjects, in which a dot is not text.
var keyCoding = base64.RawURLEncoding

// LoadTable returns the table with this name, which it makes if need be, and all that it holds.
func LoadTable[T any](e *Engine, name string) (t Table[T], all map[string]T, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	t.engine, t.folder = e, e.folderOf("KV_"+name)
	if t.bucket, err = e.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: name}); err == nil {
		err = t.folder.adopt()
	}
	if err == nil {
		all, err = t.all(ctx)
	}
	return t, all, err
}

func (t Table[T]) all(ctx context.Context) (map[string]T, error) {
	watcher, err := t.bucket.WatchAll(ctx, jetstream.IgnoreDeletes())
	if err != nil {
		return nil, err
	}
	defer watcher.Stop() //nolint:errcheck // the values are in hand
	all := map[string]T{}
	for entry := range watcher.Updates() {
		if entry == nil { // the end of those that are stored
			return all, nil
		}
		var value T
		name, err := keyCoding.DecodeString(entry.Key())
		if err = errors.Join(err, json.Unmarshal(entry.Value(), &value)); err != nil {
			return nil, fmt.Errorf("%s: %w", entry.Key(), err)
		}
		all[string(name)] = value
	}
	return nil, errors.New("the store did not answer in time")
}

// Put sets a name's value.
func (t Table[T]) Put(name string, value T) error {
	encoded, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return t.engine.write(t.folder, func(ctx context.Context) error {
		_, err := t.bucket.Put(ctx, Word(name), encoded)
		return err
	})
}

// Delete removes a name.
func (t Table[T]) Delete(name string) error {
	return t.engine.write(t.folder, func(ctx context.Context) error { return t.bucket.Delete(ctx, Word(name)) })
}
