package rabbittest

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/weirproxy/weir/internal/storetest"
)

// These are the one user's, who may do everything.
const (
	User     = "tester"
	Password = "s3cret-of-the-broker"
)

// evaluator runs in the node, and answers each line of Erlang on descriptor 3 with a line on 4. That takes the
// place of rabbitmqctl, each run of which starts a node of its own.
const evaluator = `spawn(fun() ->
	Port = open_port({fd, 3, 4}, [{line, 65536}, eof]),
	Eval = fun(Line) ->
		{ok, Tokens, _} = erl_scan:string(Line),
		{ok, Exprs} = erl_parse:parse_exprs(Tokens),
		element(2, erl_eval:exprs(Exprs, []))
	end,
	(fun Loop() ->
		receive
			{Port, {data, {eol, Line}}} ->
				Reply = try {"ok", Eval(Line)} catch _:Why -> {"failed", Why} end,
				port_command(Port, io_lib:format("~s ~0p~n", tuple_to_list(Reply))),
				Loop();
			{Port, eof} -> halt()
		end
	end)()
end).`

// Eval returns the value of some Erlang expressions, which are on one line.
func (b *Broker) Eval(t testing.TB, format string, args ...any) string {
	t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	order := fmt.Sprintf(format, args...)
	_, err := fmt.Fprintln(b.orders, order+".")
	must(t, err)
	must(t, b.replies.SetReadDeadline(time.Now().Add(3*time.Minute)))
	reply, err := b.lines.ReadString('\n')
	value, ok := strings.CutPrefix(strings.TrimSpace(reply), "ok ")
	if !ok {
		t.Fatalf("%s: %s (%v); RabbitMQ has said:\n%s", order, reply, err, b.Log())
	}
	return value
}

// URL returns that of the default virtual host, with credentials.
func (b *Broker) URL() string { return "amqp://" + User + ":" + Password + "@" + b.Addr + "/" }

// NewVhost makes an empty virtual host, and returns its URL.
func (b *Broker) NewVhost(t testing.TB) string {
	t.Helper()
	b.mu.Lock()
	b.vhosts++
	name := fmt.Sprint("v", b.vhosts)
	b.mu.Unlock()
	b.Eval(t, `V = <<%q>>, All = <<".*">>, ok = rabbit_vhost:add(V, <<>>), `+
		`ok = rabbit_auth_backend_internal:set_permissions(<<%q>>, V, All, All, All, <<>>)`, name, User)
	return b.URL() + name
}

// MemoryAlarm raises or clears the alarm by moving the high watermark, and waits until the node has noticed.
func (b *Broker) MemoryAlarm(t testing.TB, raised bool) {
	t.Helper()
	watermark := "0.6"
	if raised {
		watermark = "{absolute, 1}"
	}
	b.Eval(t, "vm_memory_monitor:set_vm_memory_high_watermark(%s)", watermark)
	storetest.Eventually(t, func() error {
		if alarms := b.Eval(t, "rabbit_alarm:get_alarms()"); strings.Contains(alarms, "memory") != raised {
			return fmt.Errorf("the alarms are %s", alarms)
		}
		return nil
	})
}
