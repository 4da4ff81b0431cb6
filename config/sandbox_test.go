package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/toolhost/toolhost/config"
)

// sandboxProject returns a policy's folder and a home, both with wildcards in their names.
func sandboxProject(t *testing.T) (dir, home string) {
	if runtime.GOOS != "linux" {
		t.Skip("these paths are Linux's")
	}
	top := project(t, "pro[j]*/docs/", "pro[j]*/work/", "h[o]me/.cache/")
	dir, home = top+"/pro[j]*", top+"/h[o]me"
	t.Setenv("HOME", home)
	must(t, os.Symlink(home+"/.cache", dir+"/link"))
	return dir, home
}

func sandboxed(settings string) string {
	return "process {\nroot = \".\"\nbackend = \"linux_sandbox\"\n}\nstate_dir = \"state\"\nsandbox {\n" + settings + "\n}"
}

func TestPathPatterns(t *testing.T) {
	dir, home := sandboxProject(t)
	p := parse(t, dir, sandboxed(`
		read    = ["${home}/.cache", "${home}/sdk-*/bin"]
		write   = ["${config_dir}/../out"]
		protect = ["*.yml", "./*.md", "build*/", "docs/**", "${config_dir}/Makefile", "app/[id]/page"]
		hide    = [".env*", "!.env.example", "!docs/.env", "keys/"]`))
	want := config.Sandbox{
		Read: []string{home + "/.cache"}, Write: []string{filepath.Dir(dir) + "/out"},
		Protect: []string{dir + "/docs", dir + "/Makefile"}, Hide: []string{dir + "/keys"},
		Patterns: []config.PathPattern{
			{List: config.ReadList, Folder: home, Glob: "sdk-*/bin"},
			{List: config.ProtectList, Folder: dir, Glob: "**/*.yml"},
			{List: config.ProtectList, Folder: dir, Glob: "*.md"},
			{List: config.ProtectList, Folder: dir, Glob: "**/build*/"},
			{List: config.ProtectList, Folder: dir + "/app", Glob: "[id]/page"},
			{List: config.HideList, Folder: dir, Glob: "**/.env*"},
			{List: config.HideList, Folder: dir, Glob: "**/.env.example", Except: true},
			{List: config.HideList, Folder: dir + "/docs", Glob: ".env", Except: true},
			{List: config.HideList, Folder: dir, Glob: "**/keys/"},
		},
	}
	p.Limits.JobCount++ // so that it is validated anew
	again, err := p.Validate()
	must(t, err)
	for _, got := range []config.Sandbox{p.Sandbox, again.Sandbox} {
		if !reflect.DeepEqual(got, want) {
			t.Errorf(" got %+v\nwant %+v", got, want)
		}
	}
}

// Stored approvals depend on the digest.
func TestDigestOfAPolicyWithoutPatternsHasNoTraceOfThem(t *testing.T) {
	p := config.New("/root")
	p.Sandbox.Hide = []string{"/h"}
	encoded, err := p.MarshalJSON()
	must(t, err)
	const released = `"Sandbox":{"Read":null,"Write":null,"Protect":null,"Hide":["/h"],"HostNetwork":false,"Processes":0,"MemoryBytes":0,"CPUTime":0,"FileBytes":0,"OpenFiles":0}`
	if !strings.Contains(string(encoded), released) {
		t.Errorf("got %s", encoded)
	}
}

func TestEntriesThatWouldDoNothing(t *testing.T) {
	dir, _ := sandboxProject(t)
	for text, want := range map[string]string{
		sandboxed(`write = ["${home}"]`):                                             "is your home",
		sandboxed(`read = ["${home}/"]`):                                             "is your home",
		sandboxed(`read = ["state"]`):                                                "is the state folder",
		sandboxed(`write = ["/"]`):                                                   "whole disk",
		sandboxed(`hide = ["."]`):                                                    "whole root",
		sandboxed(`read = ["docs"]`):                                                 "move it to protect",
		sandboxed(`read = ["*.md"]`):                                                 "move it to protect",
		sandboxed(`write = ["link"]`):                                                "write its target",
		sandboxed(`read = ["link/*"]`):                                               "write its target",
		sandboxed(`hide = ["/proc/stat"]`):                                           "its own files",
		sandboxed(`read = ["/proc/*/fd"]`):                                           "its own files",
		sandboxed(`write = ["/dev"]`):                                                "its own files",
		sandboxed(`read = ["/tmp"]`):                                                 "below /tmp",
		sandboxed(`read = ["/dev/kvm"]`):                                             "Move it to write",
		sandboxed(`hide = ["~/.ssh/*"]`):                                             "${home}",
		sandboxed(`hide = ["~me/.ssh"]`):                                             "No shell reads",
		sandboxed(`read = ["$GOPATH/x"]`):                                            "No shell reads",
		sandboxed(`hide = ["/*.pem"]`):                                               `write "./*.pem"`,
		sandboxed(`protect = ["/docs"]`):                                             `write "./docs"`,
		sandboxed(`hide = ["a[b"]`):                                                  "not closed",
		sandboxed(`hide = ["*/../a"]`):                                               "cannot follow a wildcard",
		sandboxed(`hide = ["[[:digit:]]"]`):                                          "[0-9]",
		sandboxed(`hide = ["!a", "a*"]`):                                             "before it",
		sandboxed(`hide = ["docs", "!docs/a"]`):                                      "before it",
		sandboxed(`hide = ["docs/**", "!docs/a/b"]`):                                 "matches whole",
		sandboxed(`protect = ["/sandbox-home/.gitconfig"]`):                          "its own files",
		sandboxed("hide = [\"docs\"]\nwrite = [\"docs\"]"):                           "also in hide",
		sandboxed("hide = [\"d*\"]\nread = [\"docs\"]"):                              "Add an exception",
		sandboxed("protect = [\"docs\"]\nwrite = [\"docs\"]"):                        "covered by protect",
		"process {\nroot = \".\"\nsearch_paths = [\"/opt/*/bin\"]\n}":                "not patterns",
		"process { root = \".\" }\nsandbox { hide = [\".env\"] }":                    "local_spawn confines nothing",
		"process { root = \".\" }\nsandbox { protect = [\"*.yml\"] }":                "local_spawn confines nothing",
		strings.Replace(sandboxed(`hide = ["*.pem"]`), `"."`, `"${home}/.cache"`, 1): "To match in the root",

		sandboxed("hide = [\"docs\"]\nread = [\"docs/public\"]"):                                  "",
		sandboxed(`read = ["/", "/dev/null", "${home}/absent"]`):                                  "",
		sandboxed(`protect = [".", "link"]`):                                                      "",
		sandboxed(`protect = ["docs/*.yml", "!local.yml"]`):                                       "",
		"process {\nroot = \".\"\nbackend = \"linux_sandbox\"\nsearch_paths = [home, \"bin\"]\n}": "",
	} {
		_, err := config.Parse([]byte(text), dir+"/toolhost.hcl")
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", text, err, want)
		}
	}
}
