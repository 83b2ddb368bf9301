package client

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

const (
	// maxValue is weir's bound on a body, a payload or a result.
	maxValue = 1 << 20
	// requestSize is where a batch is cut. With one more value it is still under weir's bound on any request.
	requestSize = 2 << 20
)

// encoded is JSON that is sent as it is.
type encoded []byte

func encode(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

// encodeValue encodes a user's value. One that is too large is refused here, where it cannot spoil a batch.
func encodeValue(what string, value any) ([]byte, error) {
	text, err := encode(value)
	if err != nil {
		return nil, fmt.Errorf("cannot encode the %s: %w", what, err)
	}
	return text, checkSize(what, text)
}

func checkSize(what string, text []byte) error {
	if len(text) > maxValue {
		return &Error{Status: http.StatusRequestEntityTooLarge, Detail: fmt.Sprintf("a %s is at most 1MB, and this has %d bytes", what, len(text))}
	}
	return nil
}

// decode gives an interface a [json.Number], since a float64 would round the larger integers.
func decode[T any](what string, text []byte) (value T, err error) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err = decoder.Decode(&value); err == nil && len(bytes.TrimSpace(text[decoder.InputOffset():])) > 0 {
		err = errors.New("it is not one JSON value")
	}
	if err != nil {
		return value, fmt.Errorf("cannot decode the %s as %T: %w", what, value, err)
	}
	return value, nil
}

// decodeOptional takes no text for null.
func decodeOptional[T any](what string, text []byte) (value T, err error) {
	if len(text) == 0 {
		return value, nil
	}
	return decode[T](what, text)
}
