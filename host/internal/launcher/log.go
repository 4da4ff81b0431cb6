package launcher

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-hclog"

	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/redaction"
)

const (
	maxLineBytes = 16 << 10
	// maxLogBytes is how much one plugin process may put in the host's log.
	maxLogBytes = 4 << 20
)

// pluginLog takes what a plugin prints, and logs it sanitized, line by line.
type pluginLog struct {
	logger hclog.Logger
	mask   *mask.Filter

	mu     sync.Mutex // guards the fields below
	filter *redaction.Writer
	line   []byte
	logged int
}

func newPluginLog(logger hclog.Logger, filter *mask.Filter) *pluginLog {
	l := &pluginLog{logger: logger, mask: filter}
	l.filter = filter.Redactor().NewWriter(filteredLog{l})
	return l
}

func (l *pluginLog) Write(raw []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.logged < maxLogBytes {
		_, _ = l.filter.Write(raw)
	}
	return len(raw), nil
}

func (l *pluginLog) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.filter.Close()
	l.logLine()
	l.logged = maxLogBytes
}

// filteredLog is the pluginLog as its filter sees it, with the lock held.
type filteredLog struct{ *pluginLog }

func (l filteredLog) Write(text []byte) (int, error) {
	for line := range bytes.Lines(text) {
		l.line = append(l.line, line[:min(len(line), maxLineBytes-len(l.line))]...)
		if line[len(line)-1] == '\n' {
			l.logLine()
		}
	}
	return len(text), nil
}

func (l *pluginLog) logLine() {
	line := bytes.TrimSpace(l.line)
	l.line = l.line[:0]
	if len(line) == 0 || l.logged >= maxLogBytes {
		return
	}
	level, message := hclog.Debug, string(line)
	var entry map[string]any
	if json.Unmarshal(line, &entry) == nil && entry["@message"] != nil {
		level, message = max(hclog.LevelFromString(fmt.Sprint(entry["@level"])), hclog.Trace), fmt.Sprint(entry["@message"])
		for _, key := range slices.Sorted(maps.Keys(entry)) {
			if !strings.HasPrefix(key, "@") {
				message += fmt.Sprintf(" %s=%v", key, entry[key])
			}
		}
	} else if strings.HasPrefix(message, "panic: ") || strings.HasPrefix(message, "fatal error: ") {
		level = hclog.Error
	}
	// JSON may have hidden from the filter what decoding has now brought out.
	message = l.mask.Text(message)
	l.logger.Log(min(level, hclog.Error), strings.NewReplacer("\n", `\n`, "\r", `\r`).Replace(message))
	if l.logged += len(line); l.logged >= maxLogBytes {
		l.logger.Warn("this plugin process has logged too much; the rest is dropped")
	}
}
