// Package skill writes the SKILL.md that tells a model how to work under a policy.
// Teams commit that file, so it holds nothing of one machine.
package skill

import (
	"cmp"
	"context"
	_ "embed"
	"strings"
	"text/template"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/host"
)

// Signature is in every skill that Text returns.
const Signature = "Written by `toolhost skill`"

//go:embed skill.tmpl
var layout string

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
	packs, err := adviser{policy, profile}.advise(ctx)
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
		NodeNames []string
	}{
		policy, Signature, has, policy.Process.Backend == config.LinuxSandbox && policy.Process.Node == "", packs,
		policy.Profiles[cmp.Or(profile, config.DefaultProfile)].Nodes,
	})
	return strings.TrimSpace(text.String()) + "\n", err
}
