package connect

import (
	"strings"
	"testing"
	"time"
)

// saved are settings as people keep them, for the first file of an agent.
var saved = map[string][]string{
	"gemini": {
		"{}\n",
		`{"a":1}`,
		"{\n\t\"a\": [1, 2] // why\n\t// more\n}\n",
		"// top\n{\n    \"tools\": {\n        \"exclude\": [\n            \"web_fetch\" /* slow */\n        ]\n    },\n    \"z\": \"}\"\n}",
		`{"tools": {"exclude": ["run_shell_command", "x"]}, "mcpServers": {}}`,
		`{"tools": {"exclude": []}, "tools": {"core": ["a"]}}`,
		`{"mcpServers": {"toolhost": {"command": "/bin/toolhost", "args": [ "serve" ], "env": {"A": "b"}, "trust": false}}}`,
		"{ // nothing yet\n}\n",
	},
	"codex": {
		"",
		"model = \"x\" # mine",
		"# top\n[features]\n  other = true # why\n\n# next\n[tui]\nx = '''\n[features]\n'''\n",
		"features.other = true\n\n[mcp_servers.db]\ncommand = \"db\"\n",
		"[ \"features\" ] # all\nshell_tool   = true # for now\n",
		"[tui.deep]\na = 1\n[[hooks]]\nb = [\n  1,\n]\n",
		"[mcp_servers.toolhost]\ncommand = '/bin/toolhost'\nenv_vars = [\n  \"MINE\", # why\n]\n\n[mcp_servers.toolhost.env]\nA = \"b\"\n",
	},
}

var someServer = Server{Patience: time.Minute, Secrets: []string{"TOKEN"}}

func firstFile(name string) (file, path) {
	for _, agent := range Agents {
		if agent.Name == name {
			return agent.files(someServer)[0], path{agent.servers, serverName}
		}
	}
	panic(name)
}

// connected returns a text with toolhost's settings, and what it had before. It fails unless they all hold.
func connected(t *testing.T, agent, text string) (_ openFile, _ earlier, err error) {
	kind, _ := firstFile(agent)
	f := openFile{file: kind, stored: stored{exists: true}}
	if f.document, err = kind.parse(text); err != nil {
		return f, nil, err
	}
	before := f.earlier()
	if _, err := f.apply(); err != nil {
		return f, nil, err
	}
	result := f.String()
	if f.document, err = kind.parse(result); err != nil {
		t.Fatalf("%q became %q: %v", text, result, err)
	}
	if again, err := f.apply(); len(again) > 0 || err != nil {
		t.Fatalf("%q became %q, and lacks %q: %v", text, result, again, err)
	}
	return f, before, nil
}

func TestTakingBackGivesTheSameBytes(t *testing.T) {
	for agent, texts := range saved {
		_, entry := firstFile(agent)
		for _, clean := range texts {
			for _, text := range []string{clean, strings.ReplaceAll(clean, "\n", "\r\n")} {
				f, before, err := connected(t, agent, text)
				if err != nil {
					t.Fatalf("%q: %v", text, err)
				}
				if text != clean && strings.Count(f.String(), "\n") != strings.Count(f.String(), "\r\n") {
					t.Errorf("%q has mixed line endings", f)
				}
				if err := f.takeBack(entry, before); err != nil || f.String() != text {
					t.Errorf("%q came back as %q: %v", text, f, err)
				}
			}
		}
	}
}

func FuzzEdits(f *testing.F) {
	for agent, texts := range saved {
		for _, text := range texts {
			f.Add(agent == "codex", text)
		}
	}
	f.Fuzz(func(t *testing.T, isTOML bool, text string) {
		agent := map[bool]string{true: "codex", false: "gemini"}[isTOML]
		edited, before, err := connected(t, agent, text)
		if err != nil {
			return
		}
		_, entry := firstFile(agent)
		if err := edited.takeBack(entry, before); err != nil {
			t.Fatalf("%q cannot be taken back: %v", text, err)
		}
	})
}
