package toolset

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

const (
	// MaxArgumentBytes is the most JSON that a model's call may carry.
	MaxArgumentBytes = 4 << 20
	maxArgumentDepth = 32
	// clientKey is added to the arguments of any tool by Gemini CLI, for its own use.
	clientKey = "wait_for_previous"
)

// checkArguments refuses what encoding/json would quietly accept or repair:
// repeated keys, keys in another letter case, and invalid UTF-8.
func checkArguments(data []byte, accepts func(string) bool) (json.RawMessage, error) {
	if len(data) > MaxArgumentBytes {
		return nil, fmt.Errorf("the arguments are over %d bytes of JSON", MaxArgumentBytes)
	}
	data = bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
	if len(data) == 0 || string(data) == "null" {
		return json.RawMessage("{}"), nil
	}
	if !utf8.Valid(data) {
		return nil, errors.New("the arguments are not UTF-8 text")
	}
	if data[0] != '{' {
		return nil, errors.New("the arguments must be a JSON object")
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	hasClientKey := false
	err := checkValue(decoder, 0, func(key string) bool {
		hasClientKey = hasClientKey || (key == clientKey && !accepts(key))
		return key == clientKey || accepts(key)
	})
	if err != nil {
		if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, fmt.Errorf("the arguments are not acceptable: %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("there is more text after the arguments")
	}
	if hasClientKey {
		return without(data, clientKey)
	}
	return data, nil
}

// without returns a JSON object less one of its keys.
func without(object []byte, key string) (json.RawMessage, error) {
	var values map[string]json.RawMessage
	if err := json.Unmarshal(object, &values); err != nil {
		return nil, err
	}
	delete(values, key)
	return json.Marshal(values)
}

func checkValue(decoder *json.Decoder, depth int, accepts func(string) bool) error {
	token, err := decoder.Token()
	opening, nested := token.(json.Delim)
	if err != nil || !nested {
		return err
	}
	if depth == maxArgumentDepth {
		return fmt.Errorf("they are nested more than %d deep", maxArgumentDepth)
	}
	seen := map[string]bool{}
	for decoder.More() {
		if opening == '{' {
			if token, err = decoder.Token(); err != nil {
				return err
			}
			key, _ := token.(string)
			if depth == 0 && !accepts(key) {
				return fmt.Errorf("there is no argument %q", key)
			} else if seen[key] {
				return fmt.Errorf("%q is given twice", key)
			}
			seen[key] = true
		}
		if err := checkValue(decoder, depth+1, accepts); err != nil {
			return err
		}
	}
	_, err = decoder.Token()
	return err
}
