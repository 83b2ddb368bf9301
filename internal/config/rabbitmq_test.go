package config

import (
	"strings"
	"testing"
)

func TestFaultsInRabbitMQNameTheWayOutAndNoPassword(t *testing.T) {
	keys := func(more string) string { return "bus: {rabbitmq: {url: 'amqp://u:hidden@h', " + more + "}}" }
	for text, want := range map[string]string{
		"bus: {rabbitmq: }":                                 "has no value",
		"bus: {rabbitmq: {prefetch: 1}}":                    "give a url",
		"bus: {rabbitmq: 'http://u:hidden@h'}":              "write a URL such as",
		"bus: {rabbitmq: 'amqp://u:hidden/x@h'}":            "write / ? and # as",
		"bus: {rabbitmq: 'amqp://u:1/hidden@h'}":            "write / ? and # as",
		"bus: {rabbitmq: 'amqp://u:hidden@h:99999'}":        "write a URL such as",
		"bus: {rabbitmq: 'amqp://u:hidden@h/?heartbeat=1'}": "takes no parameters",
		keys("tls: {server_name: h}"):                       "unless the URL starts with amqps://",
		keys("exchange: 'a b'"):                             "exchange: a name is",
		keys("exchange: amq.topic"):                         "queue_prefix: RabbitMQ keeps names",
		keys("queue_prefix: 'a:'"):                          "queue_prefix: must be",
		keys("prefetch: 0"):                                 "from 1 to 10000",
		keys("heartbeat: 1500ms"):                           "whole seconds",
	} {
		if _, err := Parse("f", []byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("%s\ngot  %v\nwant %s", text, err, want)
		}
	}
}

func TestAPatternThatRabbitMQCannotBindIsRefused(t *testing.T) {
	const broker, want = "bus: {rabbitmq: 'amqp://h'}\n", "RabbitMQ cannot bind"
	keys := `{"topics": ["` + strings.Repeat("a", 252) + `.>"]}`
	if _, err := Parse("f", []byte("groups: {g: "+keys+"}")); err != nil {
		t.Error(err)
	}
	if _, err := Parse("f", []byte(broker+"groups: {g: "+keys+"}")); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("in the file: %v", err)
	}
	c, err := Parse("f", []byte(broker))
	if err == nil {
		_, err = c.ParseGroup("g", []byte(keys))
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("from the API: %v", err)
	}
}
