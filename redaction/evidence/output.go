package evidence

// Output is a tool's output, made safe for a model.
type Output struct {
	Text     string    // what the model gets
	Envelope *Envelope // set if the output claimed to be process evidence
	Forensic *Forensic // set if that claim was malformed
}

// Forensic shows an operator the text that did not parse as evidence. It is not
// meant for a model.
type Forensic struct {
	Kind      string `json:"kind"`
	Version   int    `json:"version"`
	Reason    string `json:"reason"`
	Bytes     int    `json:"bytes"` // the size of the text as it came
	Text      string `json:"text"`  // filtered, then cut
	Truncated bool   `json:"truncated"`
}

const (
	forensicKind     = "toolhost.forensic_record"
	forensicVersion  = 1
	maxForensicBytes = 64 << 10
)

// Output makes any tool's output safe for a model. Plain text is filtered and
// cut to Limits.ModelBytes. A claim to be process evidence is handled as by Read
// and ForModel, and rendered.
func (s *Sanitizer) Output(output []byte) Output {
	if !Claims(output) {
		// Dropping an escape or a progress frame, or a cut, can uncover a claim.
		p := pass{redactor: s.redactor}
		if text := p.field(string(output), s.limits.ModelBytes); !Claims([]byte(text)) {
			return Output{Text: text}
		}
	}
	e, forensic := s.Read(output)
	e.Notes = nil // Only the host writes notes.
	e = s.ForModel(e)
	return Output{Text: Render(e), Envelope: &e, Forensic: forensic}
}

// Read parses and sanitizes an envelope. If data is malformed, it returns an
// envelope that says so and holds none of data, and a forensic record.
func (s *Sanitizer) Read(data []byte) (Envelope, *Forensic) {
	e, err := Parse(data)
	p := pass{redactor: s.redactor}
	if err == nil {
		// These IDs may only look like the host's.
		e.OperationID, e.ApprovalID = p.filter(e.OperationID), p.filter(e.ApprovalID)
		return s.Sanitize(p.counted(e)), nil
	}
	record := &Forensic{Kind: forensicKind, Version: forensicVersion, Bytes: len(data)}
	record.Reason = p.field(err.Error(), maxValueBytes)
	record.Text, record.Truncated = p.fit(p.filter(string(data)), false, maxForensicBytes, "")
	return s.Sanitize(Envelope{
		TerminationReason: CodeMalformedEvidence.Reason(),
		Error:             &Error{CodeMalformedEvidence, "the output is not well-formed process evidence, and was withheld"},
	}), record
}
