package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/approval"
	"github.com/toolhost/toolhost/redaction/evidence"
)

const (
	formKey    = "approval"
	forAnHour  = "for an hour"
	always     = "always"
	forSession = "for the session"
	// formSchema has only what the first revision with elicitation allows. Its gaps
	// are for further durations, and the words on those.
	formSchema = `{"type": "object", "required": ["approve"], "properties": {
		"approve": {"type": "boolean", "title": "Approve", "description": "Run exactly what is shown."},
		"duration": {"type": "string", "title": "Duration", "enum": ["once"%s],
			"description": "How long this exact call may run unasked. Once, if left out.%s"}}}`
)

func isPending(result host.Result) bool {
	return result.Evidence != nil && result.Evidence.Error != nil && result.Evidence.Error.Code == evidence.CodeApprovalPending
}

func canElicit(request *mcp.CallToolRequest) bool {
	client := request.ClientCapabilities()
	// A client that names no mode takes forms.
	return client != nil && client.Elicitation != nil && (client.Elicitation.Form != nil || client.Elicitation.URL == nil)
}

func form(request approval.Request) *mcp.ElicitParams {
	hour := `, "` + forAnHour + `"`
	if request.OnlyOnce {
		hour = ""
	}
	schema := fmt.Sprintf(formSchema, hour, "")
	if !request.Access.IsZero() {
		schema = fmt.Sprintf(formSchema, hour+`, "`+always+`"`, " With always, all later calls of this project have the access that it asks for.")
	} else if len(request.Commands) > 0 {
		words, _ := json.Marshal(fmt.Sprintf(` "%s" allows %s, for %.0f hours.`, forSession, request.Allows(), approval.SessionSpan.Hours()))
		schema = fmt.Sprintf(formSchema, hour+`, "`+forSession+`"`, words[1:len(words)-1])
	}
	return &mcp.ElicitParams{
		Mode: "form", Message: "This call needs your approval (" + request.ID + "):\n" + request.String(),
		RequestedSchema: json.RawMessage(schema),
	}
}

// elicit asks a client that has a session, and returns nil if it gave no reply
// before the question expired or was answered elsewhere.
// The SDK could do the asking, but only once a call and with no deadline.
func (s *server) elicit(ctx context.Context, session *mcp.ServerSession, record approval.Record) *mcp.ElicitResult {
	ctx, cancel := context.WithDeadline(ctx, record.Expires)
	defer cancel()
	go func() {
		defer cancel()
		_ = s.host.Approvals().Wait(ctx, record.ID)
	}()
	reply, err := session.Elicit(ctx, form(record.Request))
	if err != nil && ctx.Err() == nil {
		s.logger.Warn("the client did not answer a question", "approval", record.ID, "error", s.host.Sanitize(err.Error()))
	}
	return reply
}

// state is empty for an approval that is gone.
func (s *server) state(id string) approval.State {
	record, _ := s.host.Approvals().Get(id)
	return record.State
}

// readReply returns what a person said, if one did. Some clients accept a form
// that nobody saw, so accepting alone says nothing.
func readReply(reply *mcp.ElicitResult) (answer approval.Answer, answered bool) {
	if reply == nil {
		return answer, false
	} else if reply.Action != "accept" {
		return answer, true
	}
	answer.Approved, answered = reply.Content["approve"].(bool)
	if answer.Approved && reply.Content["duration"] == forAnHour {
		answer.For = time.Hour
	}
	answer.Commands = answer.Approved && reply.Content["duration"] == forSession
	answer.Always = answer.Approved && reply.Content["duration"] == always
	return answer, answered
}

// resume records the reply to a question and makes its call again. mayAsk says
// that the call was approved, but has come to need another approval.
func (s *server) resume(ctx context.Context, request *mcp.CallToolRequest, asked question, reply *mcp.ElicitResult) (result host.Result, mayAsk bool) {
	id := asked.pending.ApprovalID
	answer, answered := readReply(reply)
	approved := answer.Approved || s.state(id) == approval.Approved
	if answered {
		answer.By = "the user of an MCP client"
		if client := request.ClientInfo(); client != nil {
			answer.By += fmt.Sprintf(" that calls itself %.64s", client.Name)
		}
		err := s.host.Approvals().Answer(id, answer)
		if err != nil {
			s.logger.Warn("an answer was not recorded", "approval", id, "error", s.host.Sanitize(err.Error()))
		}
		if !answer.Approved {
			return s.decline(ctx, request, asked, answer.By, err == nil), false
		}
	}
	result = s.run(ctx, request, nil)
	return result, approved && isPending(result) && result.Evidence.ApprovalID != id
}

// decline ends a call that its user refused, and withdraws the one-time
// approvals by which a retry would run. recorded says that the host has the refusal.
func (s *server) decline(ctx context.Context, request *mcp.CallToolRequest, asked question, by string, recorded bool) host.Result {
	revoke := func(id string) bool {
		err := s.host.Approvals().Revoke(id, by)
		if err != nil {
			s.logger.Warn("an approval was not withdrawn", "approval", id, "error", s.host.Sanitize(err.Error()))
		}
		return err == nil
	}
	records, err := s.host.Approvals().List()
	mightRun := err != nil || !recorded
	for _, record := range records {
		if record.ID == asked.pending.ApprovalID || (record.MatchTarget == asked.target && record.Session == asked.session) {
			if record.State == approval.Granted || record.State == approval.Approved && !revoke(record.ID) {
				mightRun = true
			}
		}
	}
	if slices.ContainsFunc(records, asked.mightBeSettledBy) {
		mightRun = true
		if s.state(asked.pending.ApprovalID) == approval.Denied {
			revoke(asked.pending.ApprovalID) // No call will come to take the denial.
		}
	}
	if mightRun {
		return refused(asked.pending)
	}
	// The host audits the refusal, or asks anew if a file has changed.
	result := s.run(ctx, request, nil)
	if !isPending(result) {
		return result
	}
	revoke(result.Evidence.ApprovalID)
	return refused(asked.pending)
}

// refused turns a pending result into a refusal. present gives it its text.
func refused(pending evidence.Envelope) host.Result {
	pending.Error = &evidence.Error{Code: evidence.CodeApprovalRefused, Message: "the call was not approved"}
	return host.Result{JSON: evidence.Marshal(pending), IsError: true, Evidence: &pending}
}
