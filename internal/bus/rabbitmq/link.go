package rabbitmq

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/clock"
)

const retryEvery = 250 * time.Millisecond

// A link is a connection that is made again whenever it is lost.
type link struct {
	purpose string
	watched[linkState]
}

// A linkState has neither field until the first try has ended, and both while the broker blocks the connection.
type linkState struct {
	conn  *connection
	fault error
}

func (s linkState) isKnown() bool { return s.conn != nil || s.fault != nil }
func (s linkState) isUp() bool    { return s.conn != nil && s.fault == nil && !s.conn.IsClosed() }

// keep connects to each node in turn, until the engine stops.
func (e *Engine) keep(l *link) {
	var said error
	for try := 0; try == 0 || clock.Sleep(e.running, retryEvery, nil); try++ {
		conn, err := e.connect(l, try)
		if err == nil {
			if said != nil {
				slog.Info("connected to RabbitMQ", "for", l.purpose)
			}
			said, err = nil, l.attend(conn)
		} else if try+1 < len(e.cfg.URL) && !isMistake(err) {
			continue // the next node may be up
		}
		l.set(linkState{fault: err})
		failsStart := isMistake(err) && e.lingered.Load() == nil
		if e.running.Err() == nil && !failsStart && (said == nil || isMistake(err) != isMistake(said)) {
			said = err
			slog.Error("not connected to RabbitMQ; trying again", "for", l.purpose, "error", err)
		}
	}
}

func (e *Engine) connect(l *link, try int) (*connection, error) {
	conn, err := dial(e.connected, e.cfg, e.cfg.URL[try%len(e.cfg.URL)], l.purpose)
	if err != nil {
		return nil, err
	}
	if err := declareExchange(conn, e.cfg.Exchange); err != nil {
		conn.socket.Close()
		return nil, err
	}
	return conn, nil
}

// attend offers a connection, and returns why it has ended.
func (l *link) attend(conn *connection) error {
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	blocks := conn.NotifyBlocked(make(chan amqp.Blocking, 1))
	l.set(linkState{conn: conn})
	for block := range blocks {
		state := linkState{conn: conn}
		if block.Active {
			state.fault = fmt.Errorf("RabbitMQ has an alarm and blocks publishers: it is %s", block.Reason)
			slog.Error("publishers are refused", "error", state.fault)
		} else {
			slog.Info("RabbitMQ's alarm is over")
		}
		l.set(state)
	}
	if cause := <-closed; cause != nil {
		return fmt.Errorf("the connection to RabbitMQ is lost: %w", explained(cause))
	}
	return errors.New("the connection to RabbitMQ is closed")
}

// connection waits until there is one that can be used.
func (l *link) connection(ctx context.Context) (*connection, error) {
	state, err := l.await(ctx, linkState.isUp)
	return state.conn, err
}

// close takes leave of the broker, if that listens.
func (l *link) close() {
	if state, _ := l.get(); state.isUp() {
		_ = state.conn.Close() // the socket is closed in any case
	}
}
