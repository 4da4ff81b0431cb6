package mcpserver

import (
	"bytes"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// maxQuestions bounds the questions that await a retry. The oldest goes first.
const maxQuestions = 1024

// question is an approval that has been put to a client.
type question struct {
	pending evidence.Envelope
	target  string
	session string
	expires time.Time
	// forAccess says that only the access that it asks for keeps the call from running.
	forAccess bool
	// commands are those that an answer may allow.
	commands []string
}

// mightBeSettledBy reports whether an answer to another question, given since this one
// was put, might let the call through.
func (q question) mightBeSettledBy(other approval.Record) bool {
	isAsked := func(command string) bool { return slices.Contains(q.commands, command) }
	return q.forAccess && other.State == approval.Always || other.State == approval.Granted && slices.ContainsFunc(other.Commands, isAsked)
}

// questions are those that a client answers by making its call again. The
// client can alter the request state that it echoes, so that is only a random
// name for a record here.
type questions struct {
	mu   sync.Mutex // guards open
	open []openQuestion
}

type openQuestion struct {
	question
	state string
	call  [sha256.Size]byte
}

// put returns the request state under which the same call may bring an answer.
func (q *questions) put(asked question, request *mcp.CallToolRequest) string {
	entry := openQuestion{asked, rand.Text(), fingerprint(request)}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.open = slices.DeleteFunc(q.open, func(old openQuestion) bool { return time.Now().After(old.expires) })
	if len(q.open) == maxQuestions {
		q.open = slices.Delete(q.open, 0, 1)
	}
	q.open = append(q.open, entry)
	return entry.state
}

var errState = errors.New("the request state is unknown, used, expired or another call's; make the call again without it")

// take uses up a request state, also one that came with the wrong call. If it
// has expired, so has its approval, and the host says so.
func (q *questions) take(state string, request *mcp.CallToolRequest) (question, error) {
	call := fingerprint(request)
	q.mu.Lock()
	defer q.mu.Unlock()
	index := slices.IndexFunc(q.open, func(entry openQuestion) bool { return entry.state == state })
	if index < 0 {
		return question{}, errState
	}
	entry := q.open[index]
	q.open = slices.Delete(q.open, index, index+1)
	if entry.call != call {
		return question{}, errState
	}
	return entry.question, nil
}

// fingerprint identifies a call and its session, however its JSON is laid out.
func fingerprint(request *mcp.CallToolRequest) [sha256.Size]byte {
	call := struct {
		Session, Name string
		Arguments     any
	}{Session: request.Session.ID(), Name: request.Params.Name}
	decoder := json.NewDecoder(bytes.NewReader(request.Params.Arguments))
	decoder.UseNumber()
	_ = decoder.Decode(&call.Arguments) // The SDK has parsed them, if there are any.
	data, _ := json.Marshal(call)
	return sha256.Sum256(data)
}
