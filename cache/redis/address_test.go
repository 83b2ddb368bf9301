package redis

import (
	"reflect"
	"strings"
	"testing"
)

func TestAddressForms(t *testing.T) {
	hosts := strings.Fields
	for text, want := range map[string]Address{
		"a:1":                           {hosts: hosts("a:1")},
		"[::1]:1":                       {hosts: hosts("[::1]:1")},
		"redis://a":                     {hosts: hosts("a:6379")},
		"REDISS://[::1]/":               {hosts: hosts("[::1]:6379"), secure: true},
		"valkey://u:p@a:1/2":            {hosts: hosts("a:1"), db: 2, data: login{"u", "p"}},
		"redis://p@a?db=3":              {hosts: hosts("a:6379"), db: 3, data: login{"", "p"}},
		"redis://:p/+#@:,%3F%25@a":      {hosts: hosts("a:6379"), data: login{"", "p/+#@:,?%"}},
		"redis://c:3, a:1?addr=b:2,a:1": {hosts: hosts("a:1 b:2 c:3")},
		"unix:/run/r@1.sock":            {hosts: hosts("unix:/run/r@1.sock")},
		"unix:///run/r@/s":              {hosts: hosts("unix:/run/r@/s")},
		"unix://u:p@/run/r.sock?db=1":   {hosts: hosts("unix:/run/r.sock"), db: 1, data: login{"u", "p"}},
		"redis://a?master_set=m&addr=b:1&sentinel_username=s&sentinel_password=x+@y": {
			hosts: hosts("a:26379 b:1"), masterSet: "m", sentinel: login{"s", "x+@y"},
		},
	} {
		if got, err := ParseAddress(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %#v, %v", text, got, err)
		}
	}
}

func TestABadAddressIsExplainedAndNotQuoted(t *testing.T) {
	for text, want := range map[string]string{
		"secret":                             "not a Redis address",
		"secret@a:1":                         "not a Redis address",
		"http://:secret@a":                   "not a Redis address",
		"unix:secret":                        "not a Redis address",
		"a:0":                                "not a Redis address",
		"redis://:secret":                    "needs hosts",
		"redis://:secret@":                   "needs hosts",
		"redis://:secret@a:70000":            "needs hosts",
		"redis://u:1?secret@a":               "write ? as %3F",
		"redis://:secret%zz@a":               "write % as %25",
		"redis://a/secret":                   "is a number",
		"redis://a/1?db=2":                   "db is given twice",
		"redis://a?sentinel_password=secret": "master's name",
		"redis://a?master_set=":              "master's name",
		"redis://a?db=%secret":               "malformed",
		"unix:/a?addr=b":                     "cannot have addr",
	} {
		if _, err := ParseAddress(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
