// Package skill writes the SKILL.md that tells a model how to work under a policy.
// Teams commit that file, so it holds nothing of one machine.
package skill

import (
	"context"
	_ "embed"
	"strings"
	"text/template"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
)

// Signature is in every skill that Text returns.
const Signature = "Written by `toolhost skill`"

//go:embed skill.tmpl
var layout string

// advice is a pack's guidance, with its examples sorted by what the policy makes of them.
type advice struct {
	Text                string
	Free, Asks, Refused []string
}

// advise leaves out a pack of which nothing may be run.
func advise(ctx context.Context, policy *config.Policy, profile string) (all []advice, err error) {
	for _, guidance := range policy.Guidance {
		a := advice{Text: guidance.Text}
		for _, example := range guidance.Examples {
			decision, err := decide(ctx, policy, profile, example)
			if err != nil {
				return nil, err
			}
			list := map[governance.Decision]*[]string{governance.Allow: &a.Free, governance.Ask: &a.Asks, governance.Deny: &a.Refused}[decision]
			*list = append(*list, example)
		}
		if len(a.Refused) < max(len(guidance.Examples), 1) {
			all = append(all, a)
		}
	}
	return all, nil
}

// decide returns what a model's call of a command line comes to, run directly if it can be.
func decide(ctx context.Context, policy *config.Policy, profile, line string) (governance.Decision, error) {
	request := host.Request{Command: line}
	if argv := governance.Argv(line); argv != nil {
		request = host.Request{Executable: argv[0], Arguments: argv[1:]}
	}
	explanation, err := host.Preview(ctx, policy, host.Options{Profile: profile}, request)
	return explanation.Decision, err
}

// Text returns the skill for a profile of a policy, whose host has tools.
func Text(ctx context.Context, policy *config.Policy, profile string, tools []host.ToolInfo) (string, error) {
	has := map[string]bool{}
	for _, tool := range tools {
		has[tool.Name] = tool.Exposed
	}
	parsed, err := template.New("skill").Parse(layout)
	if err != nil {
		return "", err
	}
	packs, err := advise(ctx, policy, profile)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = parsed.Execute(&text, struct {
		*config.Policy
		Signature string
		Has       map[string]bool
		Sandboxed bool
		Advice    []advice
	}{policy, Signature, has, policy.Process.Backend == config.LinuxSandbox, packs})
	return strings.TrimSpace(text.String()) + "\n", err
}
