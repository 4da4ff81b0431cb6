package evidence

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"
)

const (
	wrapperName = "untrusted_process_evidence"
	openTag     = "<" + wrapperName + ">"
	closeTag    = "</" + wrapperName + ">"
)

// MaxBytes is the size of the largest envelope that Parse accepts. Read one
// byte more than this, so that a larger one is seen to be.
const MaxBytes = 16 << 20

// Marshal returns e as one line of JSON, without a line break at its end.
func Marshal(e Envelope) []byte {
	if e.Backend.Metadata == nil {
		e.Backend.Metadata = map[string]string{}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(e) // strings, integers and maps of strings always encode
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// Render returns e as JSON between the wrapper's tags. Unlike Text, it can be
// parsed again. e must be sanitized, as every result of a host is.
func Render(e Envelope) string { return Wrap(Marshal(e)) }

// Wrap puts JSON that holds sanitized envelopes between the wrapper's tags.
func Wrap(data []byte) string {
	body := strings.ReplaceAll(string(data), closeTag, `\u003c`+closeTag[1:])
	return openTag + "\n" + body + "\n" + closeTag
}

func trim(data []byte) []byte {
	return bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\ufeff")))
}

// Claims reports whether a tool's output presents itself as process evidence:
// it opens with the wrapper, or is a JSON object, even a broken one, of that
// kind. Text that only mentions either makes no claim.
func Claims(output []byte) bool {
	output = trim(output)
	if n := len(openTag) - 1; len(output) >= n && strings.EqualFold(string(output[:n]), openTag[:n]) {
		return true
	}
	if !bytes.HasPrefix(output, []byte("{")) {
		return false
	}
	claims, err := hasKind(json.NewDecoder(bytes.NewReader(output[:min(len(output), MaxBytes)])))
	return claims || err != nil && bytes.Contains(output, []byte(`"`+Kind))
}

// hasKind looks at every member, since a second "kind" may follow the first.
func hasKind(object *json.Decoder) (bool, error) {
	if _, err := object.Token(); err != nil {
		return false, err
	}
	for object.More() {
		token, err := object.Token()
		if err != nil {
			return false, err
		}
		var value json.RawMessage
		if err := object.Decode(&value); err != nil {
			return false, err
		}
		var kind string
		if key, _ := token.(string); strings.EqualFold(key, "kind") && json.Unmarshal(value, &kind) == nil &&
			strings.EqualFold(strings.TrimSpace(kind), Kind) {
			return true, nil
		}
	}
	_, err := object.Token()
	return false, err
}

// Parse reads one envelope, bare or wrapped. It refuses unknown, repeated and
// wrongly typed fields, other kinds and versions, and anything after the
// envelope. Neither its result nor its error has been sanitized.
func Parse(data []byte) (Envelope, error) {
	if len(data) > MaxBytes {
		return Envelope{}, fmt.Errorf("the envelope is larger than %d bytes", MaxBytes)
	}
	if !utf8.Valid(data) {
		return Envelope{}, errors.New("the envelope is not valid UTF-8")
	}
	data, wrapped := bytes.CutPrefix(trim(data), []byte(openTag))
	if wrapped {
		if data, wrapped = bytes.CutSuffix(data, []byte(closeTag)); !wrapped {
			return Envelope{}, errors.New("the envelope does not end with its closing tag")
		}
	}
	if err := checkShape(data); err != nil {
		return Envelope{}, err
	}
	var e Envelope
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&e); {
	case err != nil:
		return Envelope{}, err
	case e.Kind != Kind:
		return Envelope{}, fmt.Errorf("the envelope's kind is not %q", Kind)
	case e.Version != Version:
		return Envelope{}, fmt.Errorf("the envelope has version %d, and only version %d can be read", e.Version, Version)
	}
	return e, nil
}

// The deepest object is backend.metadata, and none needs many members.
const (
	maxDepth   = 3
	maxMembers = 4096
)

// checkShape refuses what encoding/json lets through: repeated keys, field names
// in another letter case, and trailing data.
func checkShape(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	if token, err := decoder.Token(); err != nil || token != json.Delim('{') {
		return errors.New("the envelope is not a JSON object")
	}
	if err := checkObject(decoder, 1, false); err != nil {
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		}
		return err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("there is more data after the envelope")
	}
	return nil
}

// checkObject reads the rest of an object whose brace has been read.
func checkObject(decoder *json.Decoder, depth int, freeKeys bool) error {
	seen := map[string]bool{}
	for decoder.More() {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		key, _ := token.(string)
		switch {
		case seen[key]:
			return fmt.Errorf("the key %q is given twice", key)
		case len(seen) == maxMembers:
			return fmt.Errorf("an object has more than %d keys", maxMembers)
		case !freeKeys && strings.Trim(key, "abcdefghijklmnopqrstuvwxyz_") != "":
			return fmt.Errorf("unknown field %q", key)
		}
		seen[key] = true
		token, err = decoder.Token()
		switch {
		case err != nil:
			return err
		case token == json.Delim('[') && !freeKeys && (key == "notes" || key == "paths"):
			if err := checkList(decoder, key); err != nil {
				return err
			}
		case token == json.Delim('[') && depth == 1 && key == "hosts":
			if err := checkHosts(decoder); err != nil {
				return err
			}
		case token == json.Delim('['), token == json.Delim('{') && depth == maxDepth:
			return fmt.Errorf("the value of %q is nested too deeply", key)
		case token == json.Delim('{'):
			if err := checkObject(decoder, depth+1, key == "metadata"); err != nil {
				return err
			}
		}
	}
	_, err := decoder.Token()
	return err
}

// checkList reads the rest of a list of strings whose bracket has been read.
func checkList(decoder *json.Decoder, key string) error {
	for count := 0; decoder.More(); count++ {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		if _, isText := token.(string); !isText || count == maxMembers {
			return fmt.Errorf("%q is not a short list of strings", key)
		}
	}
	_, err := decoder.Token()
	return err
}

// checkHosts reads the rest of the list of hosts, whose bracket has been read.
func checkHosts(decoder *json.Decoder) error {
	for count := 0; decoder.More(); count++ {
		token, err := decoder.Token()
		if err != nil {
			return err
		}
		if token != json.Delim('{') || count == maxMembers {
			return errors.New(`"hosts" is not a short list of objects`)
		}
		if err := checkObject(decoder, maxDepth, false); err != nil {
			return err
		}
	}
	_, err := decoder.Token()
	return err
}
