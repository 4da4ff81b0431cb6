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
	"strconv"
	"time"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host/audit"
)

const (
	// batchBytes ends a batch, and bounds a record in it. Collectors take 20 MiB by default.
	batchBytes = 1 << 20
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

type batch struct {
	logs  []logRecord
	bytes int
}

// add reports whether there is room for more.
func (b *batch) add(record audit.Record) bool {
	line, _ := json.Marshal(record) // It was read from JSON.
	if len(line) > batchBytes {
		record.Arguments, record.Command, record.Overrides, record.MatchTarget = nil, "", nil, ""
		record.Notes = append(record.Notes, "This copy lacks the command, which is too long to send. The log has it.")
		line, _ = json.Marshal(record)
	}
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
	b.logs, b.bytes = append(b.logs, log), b.bytes+len(line)
	return b.bytes < batchBytes
}

const exportRequest = `{"resourceLogs":[{"resource":{"attributes":[{"key":"service.name","value":{"stringValue":"toolhost"}}]},` +
	`"scopeLogs":[{"scope":{"name":"toolhost.audit"},"logRecords":%s}]}]}`

// post fails unless the collector has taken every record. Its errors hold no text of the collector's.
func (b *batch) post(ctx context.Context, to config.Collector) error {
	logs, _ := json.Marshal(b.logs) // No field has a type that can fail.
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
		return fmt.Errorf("%s answers %d %s", to.URL, response.StatusCode, http.StatusText(response.StatusCode))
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
		return fmt.Errorf("%s rejected %d of %d records", to.URL, rejected, len(b.logs))
	}
	return nil
}
