// Package toolset is the tools as a model sees them: their names, descriptions and
// schemas, and how a call's JSON becomes a request.
package toolset

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/plan"
)

// Tool is one entry of a Set.
type Tool struct {
	governance.Tool
	Name string
	// TargetErr says why the tool has no working match-target builder.
	TargetErr error
	// Define is lazy, since a host that serves no model needs no descriptions.
	Define func(Exposed) (description string, schema json.RawMessage)

	// accepts reports whether the tool has an argument of this name.
	accepts func(argument string) bool
	decode  func(arguments json.RawMessage) (plan.Request, error)
}

// Exposed says, by ID, which tools a model has. A description points to no other.
type Exposed map[string]bool

// Set is the built-in tools, followed by an embedding program's.
type Set []Tool

// New returns the built-in tools under a policy, for a profile with some nodes.
func New(policy *config.Policy, nodes []string, filter *mask.Filter) Set {
	var set Set
	for _, b := range builtins {
		set = append(set, b.tool(policy, nodes, filter))
	}
	return set
}

// Decode returns the request that a model's call makes, which may be plan.Unknown
// or plan.Malformed. fault, if set, is one that was found in the call before.
func (s Set) Decode(name string, arguments json.RawMessage, fault error) plan.Request {
	index := slices.IndexFunc(s, func(t Tool) bool { return t.Name == name })
	if index < 0 {
		return plan.Unknown{Name: name}
	}
	t := s[index]
	arguments, err := checkArguments(arguments, t.accepts)
	if err = cmp.Or(fault, err); err != nil {
		return plan.Malformed{Tool: t.Tool, Err: err}
	}
	request, err := t.decode(arguments)
	if err != nil {
		return plan.Malformed{Tool: t.Tool, Err: err}
	}
	return request
}

// Own is an embedding program's tool, with its definition for a model.
type Own struct {
	plan.OwnTool
	Name        string
	Description string
	Schema      json.RawMessage
}

// Add returns the set with one more tool.
func (s Set) Add(own Own) (Set, error) {
	own.Name = cmp.Or(own.Name, strings.ReplaceAll(own.ID, ".", "_"))
	if len(own.Schema) == 0 {
		own.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	if err := own.check(); err != nil {
		return nil, err
	}
	var schema struct {
		Type       string                     `json:"type"`
		Properties map[string]json.RawMessage `json:"properties"`
	}
	if json.Unmarshal(own.Schema, &schema) != nil || schema.Type != "object" {
		return nil, errors.New(`its Schema must be JSON with "type": "object"`)
	}
	for _, other := range s {
		if other.ID == own.ID || blur(other.Name) == blur(own.Name) {
			return nil, fmt.Errorf("its ID or its name %q collides with the tool %s", own.Name, other.ID)
		}
	}
	_, targetErr := own.Target(json.RawMessage("{}"))
	own.HasTarget = targetErr == nil
	return append(s, Tool{
		Tool: own.Tool, Name: own.Name, TargetErr: targetErr,
		Define:  func(Exposed) (string, json.RawMessage) { return own.Description, own.Schema },
		accepts: func(argument string) bool { return schema.Properties[argument] != nil },
		decode: func(arguments json.RawMessage) (plan.Request, error) {
			return plan.Own{Tool: &own.OwnTool, Arguments: arguments}, nil
		},
	}), nil
}

func (own Own) check() error {
	switch {
	case !regexp.MustCompile(`^[a-z][a-z0-9_-]*(\.[a-z0-9_-]+)*$`).MatchString(own.ID):
		return errors.New("an ID is lower-case words joined by dots")
	case !regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_-]{0,63}$`).MatchString(own.Name):
		return errors.New("a name is a letter followed by at most 63 letters, digits, dashes and underscores")
	case own.Tier != "" && own.Tier != governance.DefaultTier && own.Tier != governance.AdvancedTier:
		return fmt.Errorf("its tier must be %q or %q", governance.DefaultTier, governance.AdvancedTier)
	case own.Handler == nil:
		return errors.New("it has no Handler")
	case governance.IsExecutable(own.ID) && (own.AllowUntrusted || own.TrustedOutput):
		return errors.New("an executable process tool cannot set AllowUntrusted or TrustedOutput")
	}
	return nil
}

// blur drops what models and their clients do not tell apart in a name.
func blur(name string) string { return strings.ToLower(strings.ReplaceAll(name, "-", "_")) }
