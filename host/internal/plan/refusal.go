package plan

import (
	"fmt"

	"github.com/toolhost/toolhost/redaction/evidence"
)

// Refusal is why a call does not go on: an error code, and the gate that said no.
type Refusal struct {
	Code   evidence.Code
	Gate   string
	Detail string
}

func (r *Refusal) String() string { return r.Detail + " [" + r.Gate + "]" }

// Invalid refuses a request that makes no sense.
func Invalid(detail string) *Refusal { return &Refusal{evidence.CodeInvalidRequest, "request", detail} }

// Cancelled refuses a call that its caller gave up on.
func Cancelled() *Refusal {
	return &Refusal{evidence.CodeCancelled, "caller", "the call was cancelled before it started"}
}

func tooLarge(name string, limit int) *Refusal {
	return &Refusal{evidence.CodeLimitExceeded, "limits." + name, fmt.Sprintf("the request is over its %s limit of %d", name, limit)}
}
