package collector

// This file speaks OTLP over HTTP, in its JSON encoding.

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/audit"
)

const (
	// batchBytes ends a batch, and bounds a record in it. Collectors take 20 MiB by default.
	batchBytes = 1 << 20
	// batchRecords is more records than fit in batchBytes.
	batchRecords = 1 << 14
	// severityInfo is INFO in OpenTelemetry's numbering.
	severityInfo = 9
)

// client follows no redirect, which could turn the POST into a GET that succeeds.
var client = http.Client{
	Timeout:       10 * time.Second,
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

type value struct {
	String string `json:"stringValue"`
}

type attribute struct {
	Key   string `json:"key"`
	Value value  `json:"value"`
}

type logRecord struct {
	Time       int64       `json:"timeUnixNano,string"`
	Severity   int         `json:"severityNumber"`
	EventName  string      `json:"eventName"`
	Body       value       `json:"body"`
	Attributes []attribute `json:"attributes"`
}

// rejection is a collector's verdict on the records themselves, which it would give again.
type rejection struct{ error }

func isRejection(err error) bool { return errors.As(err, new(rejection)) }

type batch struct {
	// room is the most records that it takes.
	room  int
	logs  []logRecord
	bytes int
	last  audit.Record
}

// add reports whether there is room for more.
func (b *batch) add(record audit.Record) bool {
	log := whole(record)
	if len(log.Body.String) > batchBytes {
		log = shortened(record)
	}
	b.logs, b.bytes, b.last = append(b.logs, log), b.bytes+len(log.Body.String), record
	return b.bytes < batchBytes && len(b.logs) < b.room
}

func whole(record audit.Record) logRecord {
	line, _ := json.Marshal(record) // It was read from JSON.
	log := logRecord{Time: record.Time.UnixNano(), Severity: severityInfo, EventName: "toolhost." + string(record.Kind), Body: value{string(line)}}
	for _, pair := range [][2]string{
		{"log.record.uid", record.Hash}, {"user.name", record.User}, {"host.name", record.Hostname}, {"session.id", record.Session},
		{"toolhost.sequence", strconv.FormatInt(record.Sequence, 10)}, {"toolhost.client", record.Client},
		{"toolhost.operation_id", record.OperationID}, {"toolhost.tool", record.Tool},
	} {
		if pair[1] != "" {
			log.Attributes = append(log.Attributes, attribute{pair[0], value{pair[1]}})
		}
	}
	return log
}

func shortened(record audit.Record) logRecord {
	record.Arguments, record.Command, record.Overrides, record.MatchTarget = nil, "", nil, ""
	record.Notes = append(slices.Clip(record.Notes), "This copy lacks the command, which the collector would not take. The log has it.")
	return whole(record)
}

// omitted only says which record is missing. It has today's time, since collectors reject old records too.
func omitted(record audit.Record) logRecord {
	var note audit.Record
	note.Kind, note.Time = "omitted", time.Now().UTC()
	note.Sequence, note.Hash, note.OperationID = record.Sequence, record.Hash, record.OperationID
	note.User, note.Hostname = record.User, record.Hostname
	note.Notes = []string{"The collector rejected this record. The log has it."}
	return whole(note)
}

const exportRequest = `{"resourceLogs":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"toolhost"}}]},` +
	`"scopeLogs":[{"scope":{"name":"toolhost.audit"},"logRecords":%s}]}]}`

// post fails unless the collector has taken every record. Its errors hold no text of the collector's.
func post(ctx context.Context, to config.Collector, records ...logRecord) error {
	logs, _ := json.Marshal(records) // No field has a type that can fail.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, to.URL, bytes.NewReader(fmt.Appendf(nil, exportRequest, logs)))
	if err != nil {
		return err
	}
	for name, text := range to.Headers {
		request.Header.Set(name, text)
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer in time", to.URL)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		err := fmt.Errorf("%s answers %d %s", to.URL, response.StatusCode, http.StatusText(response.StatusCode))
		// OTLP would have records dropped after most other statuses too. But those, such as
		// 401, say nothing against the records, which are taken once the cause is put right.
		if response.StatusCode == http.StatusBadRequest || response.StatusCode == http.StatusRequestEntityTooLarge {
			return rejection{err}
		}
		return err
	}
	var answer struct {
		PartialSuccess struct {
			RejectedLogRecords json.Number `json:"rejectedLogRecords"`
		} `json:"partialSuccess"`
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, batchBytes)).Decode(&answer); err != nil && err != io.EOF {
		return fmt.Errorf("%s does not answer as a collector does; give its address for OTLP over HTTP, usually port 4318", to.URL)
	}
	if rejected, _ := answer.PartialSuccess.RejectedLogRecords.Int64(); rejected > 0 {
		return rejection{fmt.Errorf("%s rejected %d of %d records", to.URL, rejected, len(records))}
	}
	return nil
}
