package api

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/weirproxy/weir/internal/config"
)

const maxBody = 4 * config.MB

var errNoBody = errors.New("the body must be a JSON object")

// decode reads a body that is one JSON object with no unknown members.
func (c *call) decode(into any) error {
	body, err := c.read(maxBody)
	if err != nil {
		return err
	}
	return unmarshal(body, into)
}

// The leniency is for messages' bodies, which are their publishers' business.
var decoding = json.JoinOptions(json.RejectUnknownMembers(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// unmarshal uses the successor of encoding/json, which reads a batch three times as fast.
func unmarshal(body []byte, into any) error {
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF"))); len(body) == 0 {
		return errNoBody
	}
	err := json.Unmarshal(body, into, decoding)
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return fmt.Errorf("invalid JSON: %w, after %d bytes", syntax.Err, syntax.ByteOffset)
	}
	fault, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	member := strings.ReplaceAll(strings.TrimPrefix(string(fault.JSONPointer), "/"), "/", ".")
	switch {
	case member == "":
		return fmt.Errorf("%s, not %s", errNoBody.Error(), kinds[fault.JSONKind])
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("unknown field %.200q", member)
	case fault.GoType == reflect.TypeFor[time.Time]():
		return fmt.Errorf(`%.200s: expected a time such as "2027-01-02T15:04:05Z"`, member)
	case fault.Err != nil:
		return fmt.Errorf("%.200s: %w", member, fault.Err)
	}
	return fmt.Errorf("%.200s: expected %s, not %s", member, fault.GoType, kinds[fault.JSONKind])
}

var kinds = map[jsontext.Kind]string{'"': "string", '0': "number", 't': "bool", 'f': "bool", '[': "array", '{': "object"}
