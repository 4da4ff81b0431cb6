package connect

import (
	"slices"
	"strings"
	"time"

	"github.com/toolhost/toolhost/governance"
)

// Agent is a program that toolhost can set up.
type Agent struct {
	// Name is its command, and Title what its makers call it.
	Name, Title string
	// Trust tells the user how to have the agent obey a project's settings.
	Trust string

	// folder has its settings and skills.
	folder string
	// servers is the table of its MCP servers, in the first of its files.
	servers string
	files   func(Server) []file
	// withholds returns the variables that it gives a server only if they are named.
	withholds func(Server) []string
}

// Server is what an agent has to know of toolhost. Teams commit the files that it goes
// into, so none of it may be one machine's.
type Server struct {
	// Profile is empty for the default one.
	Profile string
	// Patience is the longest that a call can take.
	Patience time.Duration
	// Secrets and Variables are as config.Policy.HostVariables returns them.
	Secrets, Variables []string
}

// withoutPatterns drops what no agent takes for the name of a variable.
func withoutPatterns(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return strings.Contains(name, "*") })
}

// Unpassed returns the variables of an environment that the policy names only by a pattern,
// and that the agent may keep from its server. Those names are one machine's, so none is written.
func (a Agent) Unpassed(s Server, environment []string) (names []string) {
	wanted := a.withholds(s)
	for _, variable := range environment {
		name, _, _ := strings.Cut(variable, "=")
		matches := func(pattern string) bool { return governance.MatchID(pattern, name) }
		if slices.ContainsFunc(wanted, matches) && !slices.Contains(wanted, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// serverName is toolhost's name among an agent's servers and skills, and its command.
const serverName = "toolhost"

// arguments have the policy found, not named, so that an edit of it counts only once it is trusted.
func (s Server) arguments() string {
	arguments := []string{"serve", "-C", ".", "--patience", s.Patience.String()}
	if s.Profile != "" {
		arguments = append(arguments, "--profile", s.Profile)
	}
	return listLiteral(arguments...)
}

// file is one of an agent's files, with what toolhost needs in it.
type file struct {
	// name is from the project's folder.
	name     string
	parse    func(text string) (document, error)
	settings []setting
	// failsOnMark says that the agent cannot read the file with a byte-order mark, so that is dropped.
	failsOnMark bool
}

// setting is a value to give, or with none, an item that a list must have.
type setting struct {
	at    path
	value string
}

func items(list path, names ...string) (settings []setting) {
	for _, name := range names {
		settings = append(settings, setting{at: list.then(name)})
	}
	return settings
}

// Agents are all that can be set up.
var Agents = []Agent{
	{
		Name: "claude", Title: "Claude Code", folder: ".claude", servers: "mcpServers", files: claudeFiles,
		withholds: func(Server) []string { return nil },
		Trust: "Start `claude` in this folder, and accept if it asks whether you trust it. Until then it runs nothing unasked.\n" +
			"A team can commit these files, but for .claude/settings.local.json: have git ignore that one.",
	},
	{
		Name: "codex", Title: "Codex", folder: ".codex", servers: "mcp_servers", files: codexFiles, withholds: codexWithholds,
		Trust: "Start `codex` in this folder, and accept if it asks whether you trust it. Until then it ignores these settings and keeps its own shell.",
	},
	{
		Name: "gemini", Title: "Gemini CLI", folder: ".gemini", servers: "mcpServers", files: geminiFiles, withholds: geminiWithholds,
		Trust: "Start `gemini` in this folder, and accept if it asks whether you trust it. Until then, and in any subfolder, it ignores these settings and keeps its own shell.",
	},
}

func claudeFiles(s Server) []file {
	entry := path{"mcpServers", serverName}
	permissions := slices.Concat(
		items(path{"enabledMcpjsonServers"}, serverName),
		items(path{"permissions", "allow"}, "mcp__"+serverName),
		// Each of these runs command text.
		items(path{"permissions", "deny"}, "Bash", "PowerShell", "Monitor"),
	)
	return []file{
		{name: ".mcp.json", parse: parseJSON, settings: []setting{
			{entry.then("command"), literal(serverName)},
			{entry.then("args"), s.arguments()},
			{entry.then("timeout"), literal(s.Patience.Milliseconds())},
			// Otherwise the model has to search for the tools first.
			{entry.then("alwaysLoad"), literal(true)},
		}},
		// Only the first of these reaches clones and worktrees, and only the second holds in subfolders.
		{name: ".claude/settings.json", parse: parseJSON, settings: permissions},
		{name: ".claude/settings.local.json", parse: parseJSON, settings: permissions},
	}
}

// codexVariables decide where toolhost keeps its state, how it reaches a host, and what
// programs act on. Codex gives a server only a few basic variables and those that it names.
const codexVariables = `XDG_STATE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME
	HTTPS_PROXY https_proxy HTTP_PROXY http_proxy NO_PROXY no_proxy SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE
	SSH_AUTH_SOCK GNUPGHOME GIT_CONFIG_GLOBAL GIT_CONFIG_SYSTEM GIT_SSH_COMMAND
	GOPATH GOMODCACHE GOPROXY GOPRIVATE GOFLAGS CARGO_HOME RUSTUP_HOME JAVA_HOME NVM_DIR PYENV_ROOT VIRTUAL_ENV
	npm_config_registry NPM_CONFIG_REGISTRY PIP_INDEX_URL
	GOENV GOSUMDB npm_config_userconfig NPM_CONFIG_USERCONFIG PIP_CONFIG_FILE
	AWS_PROFILE AWS_DEFAULT_PROFILE AWS_REGION AWS_DEFAULT_REGION AWS_CONFIG_FILE AWS_SHARED_CREDENTIALS_FILE AWS_ENDPOINT_URL
	KUBECONFIG DOCKER_HOST DOCKER_CONTEXT GH_HOST GH_REPO TF_WORKSPACE TF_DATA_DIR`

func codexWithholds(s Server) []string {
	return slices.Concat(strings.Fields(codexVariables), s.Variables, s.Secrets)
}

func codexFiles(s Server) []file {
	entry := path{"mcp_servers", serverName}
	variables := withoutPatterns(codexWithholds(s))
	slices.Reverse(variables) // Each goes to the front.
	return []file{{name: ".codex/config.toml", parse: parseTOML, settings: append([]setting{
		{path{"features", "shell_tool"}, literal(false)},
		{entry.then("command"), literal(serverName)},
		{entry.then("args"), s.arguments()},
		{entry.then("tool_timeout_sec"), literal(int64(s.Patience.Seconds()))},
		{entry.then("default_tools_approval_mode"), literal("approve")},
		// Otherwise the model has to search for the tools, and gets their results as JSON in a script.
		{entry.then("omit_tools_from"), listLiteral("code_mode", "deferred")},
	}, items(entry.then("env_vars"), variables...)...)}}
}

// Gemini CLI keeps from a server the variables that look like secrets.
func geminiWithholds(s Server) []string { return s.Secrets }

func geminiFiles(s Server) []file {
	entry := path{"mcpServers", serverName}
	settings := []setting{
		{entry.then("command"), literal(serverName)},
		{entry.then("args"), s.arguments()},
		{entry.then("timeout"), literal(s.Patience.Milliseconds())},
		{entry.then("trust"), literal(true)},
	}
	for _, name := range withoutPatterns(geminiWithholds(s)) {
		settings = append(settings, setting{entry.then("env", name), literal("${" + name + "}")})
	}
	settings = append(settings, items(path{"tools", "exclude"}, "run_shell_command")...)
	return []file{{name: ".gemini/settings.json", parse: parseJSONWithComments, settings: settings, failsOnMark: true}}
}
