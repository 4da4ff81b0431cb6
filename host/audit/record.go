package audit

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

const (
	formatVersion = 1
	// maxLineBytes holds the largest arguments that a kernel takes, escaped.
	maxLineBytes = 32 << 20
	hashField    = `,"hash":"`
)

// Record is an event as it stands in the log.
type Record struct {
	Version int `json:"version"`
	// Sequence counts from 1, across all files.
	Sequence int64 `json:"sequence"`
	Event
	// Torn, in a TornLine record, is the SHA-256 of the torn text, less newlines.
	Torn string `json:"torn,omitempty"`
	// Previous is the Hash of the record before, or empty for the first.
	Previous string `json:"previous"`
	// Hash is the SHA-256 of the line up to the comma before this field.
	Hash string `json:"hash,omitempty"`
}

// link is the part of a record that the next one builds on.
type link struct {
	Sequence int64  `json:"sequence"`
	Hash     string `json:"hash"`
}

// appendAfter adds record's line to lines, as the successor of last.
func appendAfter(lines []byte, last link, record Record) ([]byte, link, error) {
	record.Version, record.Sequence, record.Previous = formatVersion, last.Sequence+1, last.Hash
	body, err := json.Marshal(record)
	if err != nil {
		return nil, link{}, err
	}
	body = body[:len(body)-1]
	hash := digest(body)
	lines = append(append(lines, body...), hashField+hash+"\"}\n"...)
	return lines, link{record.Sequence, hash}, nil
}

// intact reports whether line ends in the hash of all that comes before it.
func intact(line []byte) bool {
	at := bytes.LastIndex(line, []byte(hashField))
	return at >= 0 && string(line[at:]) == hashField+digest(line[:at])+`"}`
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
