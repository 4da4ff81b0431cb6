package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// progressInterval is how often a call says that it is still going.
const progressInterval = time.Second

// response is a call's result, or else the form that has to be filled in first.
type response struct {
	host.Result
	form *mcp.CallToolResult
}

// call serves a tool call.
func (s *server) call(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	defer reportProgress(ctx, request)()
	run := func(ctx context.Context) response { return s.answer(ctx, request) }
	var answered response
	if id := s.listed.id(request.Params.Name); id == governance.ToolOutput || id == governance.ToolList {
		answered = run(ctx) // Reading twice does no harm.
	} else {
		answered = s.retries.serve(ctx, fingerprint(request), request.Params.RequestState == "", run)
	}
	if answered.form != nil {
		return new(*answered.form), nil
	}
	return s.present(new(mcp.CallToolResult), answered.Result), nil
}

// answer carries out a call, or its repetition that brings the answer to its question.
func (s *server) answer(ctx context.Context, request *mcp.CallToolRequest) response {
	var result host.Result
	var mayAsk bool
	if state := request.Params.RequestState; state == "" {
		result, mayAsk = s.run(ctx, request, nil), true
	} else if asked, err := s.questions.take(state, request); err != nil {
		result = s.run(ctx, request, err)
	} else {
		reply, _ := request.Params.InputResponses[formKey].(*mcp.ElicitResult)
		result, mayAsk = s.resume(ctx, request, asked, reply)
	}

	for mayAsk && isPending(result) && canElicit(request) {
		record, err := s.host.Approvals().Get(result.Evidence.ApprovalID)
		// A registered tool's output can imitate a pending result, with any ID.
		if err != nil || record.Tool != s.listed.id(request.Params.Name) {
			break
		}
		asked := question{pending: *result.Evidence, target: record.MatchTarget, session: record.Session, expires: record.Expires}
		asked.forAccess, asked.commands = record.Gate == governance.GateAccess, record.Commands
		if isStateless(request) {
			return response{form: &mcp.CallToolResult{
				Content:       []mcp.Content{},
				InputRequests: mcp.InputRequestMap{formKey: form(record.Request)},
				RequestState:  s.questions.put(asked, request),
			}}
		}
		result, mayAsk = s.resume(ctx, request, asked, s.elicit(ctx, request.Session, record))
	}
	return response{Result: result}
}

var errUnlisted = errors.New("the tool was not available when this server started; it must be restarted")

// callUnlisted has the host say why a tool is not exposed.
func (s *server) callUnlisted(ctx context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	result := new(mcp.CallToolResult)
	if isStateless(request) {
		// The SDK adds this only for listed tools, and has no other way to set it.
		if err := json.Unmarshal([]byte(`{"resultType": "complete"}`), result); err != nil {
			return nil, err
		}
	}
	return s.present(result, s.run(ctx, request, errUnlisted)), nil
}

func (s *server) run(ctx context.Context, request *mcp.CallToolRequest, invalid error) host.Result {
	call := host.Call{Name: request.Params.Name, Arguments: request.Params.Arguments, Invalid: invalid}
	if client := request.ClientInfo(); client != nil {
		call.Client = strings.TrimSpace(client.Name + " " + client.Version)
	}
	return s.session.Call(ctx, call)
}

// present puts a result in the protocol's form.
func (s *server) present(into *mcp.CallToolResult, result host.Result) *mcp.CallToolResult {
	if result.Evidence != nil {
		// The server may have amended it.
		result.Text = evidence.Text(*result.Evidence)
	}
	into.Content, into.IsError = []mcp.Content{&mcp.TextContent{Text: result.Text}}, result.IsError
	if s.structured {
		into.StructuredContent = result.JSON
	}
	return into
}

func isStateless(request *mcp.CallToolRequest) bool {
	version, _ := request.Params.Meta[mcp.MetaKeyProtocolVersion].(string)
	return version >= statelessVersion
}

// reportProgress keeps a client that asked for progress from giving up on a
// call. Nothing is sent once stop has returned.
func reportProgress(ctx context.Context, request *mcp.CallToolRequest) (stop func()) {
	token := request.Params.GetProgressToken()
	if token == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	var reporter sync.WaitGroup
	reporter.Go(func() {
		start, ticks := time.Now(), time.Tick(progressInterval)
		for count := 1.0; ; count++ {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				message := fmt.Sprint("in progress for ", time.Since(start).Round(time.Second))
				_ = request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: token, Progress: count, Message: message})
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}
