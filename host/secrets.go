package host

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host/internal/dotenv"
	"github.com/toolhost/toolhost/host/internal/environ"
	"github.com/toolhost/toolhost/host/internal/mask"
	"github.com/toolhost/toolhost/host/internal/plan"
	"github.com/toolhost/toolhost/host/internal/toolset"
	"github.com/toolhost/toolhost/redaction"
	"github.com/toolhost/toolhost/redaction/evidence"
)

// TokenVariable names the bearer token of MCP over HTTP. Whoever holds it can
// answer approvals, so a host always masks it and never gives it to a program.
const TokenVariable = environ.TokenVariable

// Secrets returns the values that a host masks under policy, which may be nil:
// those that it names, those in this process's environment that look secret, and
// those that the project's .env files hold now.
func Secrets(policy *config.Policy) []redaction.Secret {
	if policy == nil {
		return environmentSecrets(nil)
	}
	inFiles, _ := dotenv.New(policy.Process.Root, policy.StateDir).Secrets(policy.Process.DefaultWorkdir)
	return append(policySecrets(policy), inFiles...)
}

// policySecrets are the environment's, and those that env() has put in the policy's base.
func policySecrets(policy *config.Policy) []redaction.Secret {
	var passed []redaction.Secret
	environment := os.Environ()
	for _, key := range slices.Sorted(maps.Keys(policy.Environment.Base)) {
		value := policy.Environment.Base[key]
		for _, variable := range environment {
			_, own, _ := strings.Cut(variable, "=")
			if own == value || len(own) >= redaction.ShortSecret && strings.Contains(value, own) {
				passed = append(passed, redaction.Secret{Name: key, Value: value}, redaction.Secret{Name: key, Value: own})
			}
		}
	}
	return append(environmentSecrets(policy.Environment.Secrets), redaction.SettingSecrets(passed)...)
}

func environmentSecrets(named []string) (secrets []redaction.Secret) {
	for _, name := range named {
		secrets = append(secrets, redaction.Secret{Name: name, Value: os.Getenv(name)})
	}
	if token := os.Getenv(TokenVariable); token != "" {
		secrets = append(secrets, redaction.Secret{Name: TokenVariable, Value: token})
	}
	return append(secrets, redaction.EnvironmentSecrets(os.Environ())...)
}

func maskSettings(policy *config.Policy, profile string, more []redaction.Secret) mask.Settings {
	limits := evidence.Limits{StdoutBytes: policy.Limits.StdoutBytes, StderrBytes: policy.Limits.StderrBytes, ModelBytes: policy.Limits.ModelOutputBytes}
	if plan.Exposure(policy, profile).Judge(plan.Builtin(governance.ToolOutput), true).Decision == governance.Allow {
		limits.PageTool = toolset.OutputName
	}
	return mask.Settings{
		Secrets: append(policySecrets(policy), more...), Patterns: policy.Patterns,
		Limits: limits, Root: policy.Process.Root, StateDir: policy.StateDir, SearchPaths: policy.Process.SearchPaths,
	}
}

// Sanitize masks secrets in text, and makes it safe for a terminal or a model.
func (h *Host) Sanitize(text string) string {
	s, done := h.use()
	defer done()
	s.pipeline.Filter.Refresh()
	return s.pipeline.Filter.Text(text)
}
