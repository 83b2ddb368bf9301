package template

import (
	"strings"
	"testing"

	"github.com/weirproxy/weir/internal/exchange"
)

var order = Subject{
	Topic: "order.paid", Header: exchange.Header{{Name: "X-Shop", Value: "eu"}},
	Body: []byte(`{"odd": 9007199254740993, "min": -9223372036854775808, "max": 9223372036854775807, "unsigned": 18446744073709551615,
		"price": 1.5, "items": [{"id": 9007199254740995}], "note": "<é>"}`),
}

func transform(t *testing.T, text string, s Subject) (string, error) {
	t.Helper()
	var tr Transform
	if err := tr.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	result, err := tr.Apply(s)
	return string(result), err
}

func TestATransformKeepsIntegersExact(t *testing.T) {
	for text, want := range map[string]string{
		`[body.odd, body.min, body.max]`:            `[9007199254740993,-9223372036854775808,9223372036854775807]`,
		`{"n": body.unsigned}`:                      `{"n":18446744073709551615}`,
		`body.odd + 2`:                              `9007199254740995`,
		`map(body.items, .id)`:                      `[9007199254740995]`,
		`body.items`:                                `[{"id":9007199254740995}]`,
		`[string(body.odd), string(body.unsigned)]`: `["9007199254740993","18446744073709551615"]`,
		`body.odd == 9007199254740992`:              `false`,
		`body.price * 2.5`:                          `3.75`,
		`[topic, headers["x-SHOP"], body.note]`:     `["order.paid","eu","<é>"]`,
		`body.missing`:                              `null`,
	} {
		if got, err := transform(t, text, order); got != want || err != nil {
			t.Errorf("%s: %s, %v", text, got, err)
		}
	}
}

func TestATransformSeesABodyThatIsNotJSONAsText(t *testing.T) {
	if got, err := transform(t, `{"text": body}`, Subject{Body: []byte("1 2")}); got != `{"text":"1 2"}` || err != nil {
		t.Error(got, err)
	}
}

func TestATransformFailsWithAReason(t *testing.T) {
	for text, want := range map[string]string{
		`body.missing.id`:   "cannot fetch id",
		`body.price / 0`:    "unsupported value",
		`body.unsigned + 1`: "invalid operation", // which is better than a rounded id
		`1..body.odd`:       "memory budget",
	} {
		if got, err := transform(t, text, order); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %s, %v", text, got, err)
		}
	}
}
