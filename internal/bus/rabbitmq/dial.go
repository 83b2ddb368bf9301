package rabbitmq

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/weirproxy/weir/internal/config"
)

// A connection has a socket of its own, since the library cannot end a call that the broker does not answer.
type connection struct {
	*amqp.Connection
	socket  *socket
	address config.Secret
}

// dial connects to one node. The connection does not outlast the context.
func dial(ctx context.Context, cfg config.RabbitMQ, address config.Secret, purpose string) (*connection, error) {
	uri, err := amqp.ParseURI(string(address))
	if err != nil {
		return nil, errors.New("RabbitMQ's URL is not valid") // the error would quote a password
	}
	settings := amqp.Config{Heartbeat: cfg.Heartbeat, Properties: amqp.Table{"product": "weir", "connection_name": "weir " + purpose}}
	if settings.TLSClientConfig, err = cfg.TLS.Client(); err != nil {
		return nil, err
	}
	var credentials amqp.Authentication = uri.PlainAuth()
	if u, _ := url.Parse(string(address)); u.User == nil && cfg.TLS.Cert != "" { // it has been parsed above
		credentials = &amqp.ExternalAuth{}
	}
	settings.SASL = []amqp.Authentication{login{credentials, settings.Properties}}
	c := &connection{address: address}
	settings.Dial = func(network, addr string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: cfg.Heartbeat}).DialContext(ctx, network, addr)
		if err == nil {
			c.socket = &socket{Conn: conn, silence: 2 * cfg.Heartbeat, forget: context.AfterFunc(ctx, func() { conn.Close() })}
		}
		return c.socket, err
	}
	if c.Connection, err = amqp.DialConfig(string(address), settings); err != nil {
		if errors.Is(err, amqp.ErrCredentials) || errors.Is(err, amqp.ErrVhost) { // the library's guesses at a silence
			err = errors.New("it has not finished the handshake")
		}
		return nil, fmt.Errorf("cannot connect to RabbitMQ at %s: %w", net.JoinHostPort(uri.Host, strconv.Itoa(uri.Port)), explained(err))
	}
	return c, nil
}

// A login asks the broker to say so if it refuses the credentials, and not just to hang up after some seconds. The
// library replaces the capabilities that it is given, so this is the only time to add one.
type login struct {
	amqp.Authentication
	properties amqp.Table
}

func (l login) Response() string {
	if capabilities, ok := l.properties["capabilities"].(amqp.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return l.Authentication.Response()
}

// A complaint is an error of the protocol, in the broker's own words.
type complaint struct{ cause *amqp.Error }

func (c complaint) Error() string { return c.cause.Reason }
func (c complaint) Unwrap() error { return c.cause }

func explained(err error) error {
	if cause, ok := err.(*amqp.Error); ok { //nolint:errorlint // a wrapped one has been explained
		return complaint{cause}
	}
	return err
}

// codeOf returns the reply code of an error from the broker, or zero.
func codeOf(err error) int {
	if cause, ok := errors.AsType[*amqp.Error](err); ok && cause.Server {
		return cause.Code
	}
	return 0
}

// isMistake reports whether an error comes of the configuration, so that no further try will do better.
func isMistake(err error) bool {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	code := codeOf(err)
	return untrusted || errors.Is(err, amqp.ErrSASL) || code == amqp.AccessRefused || code == amqp.NotAllowed || code == amqp.PreconditionFailed
}

// briefly runs some calls on a channel of their own, which an error closes.
func (c *connection) briefly(calls func(*amqp.Channel) error) error {
	ch, err := c.Channel()
	if err == nil {
		defer ch.Close()
		err = calls(ch)
	}
	return explained(err)
}
