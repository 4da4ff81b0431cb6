package acceptance

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/toolhost/toolhost/"

func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return path == folder || strings.HasPrefix(path, folder+"/") })
}

// hostParts are the packages under host/internal. Each may import only later rows.
var hostParts = [][]string{
	{"pipeline"},
	{"toolset", "consent"},
	{"plan", "history"},
	{"node", "archive"},
	{"jobs", "environ"},
	{"gitlogin", "accounts"},
	{"execute", "usergit", "repository", "changes"},
	{"changes/guard"},
	{"changes/tree", "changes/gitfile"},
	{"launcher", "store", "journal", "mirror", "egress", "screen", "collector"},
	{"mask"},
	{"changes/blobs", "dotenv", "fileid", "filelock", "panics", "scratch"},
}

// checkHostPart checks the imports of a package, if it is one of the host's parts.
func checkHostPart(t *testing.T, name string, imports []string) {
	const folder = "host/internal/"
	row := func(path string) int {
		return slices.IndexFunc(hostParts, func(parts []string) bool { return slices.Contains(parts, strings.TrimPrefix(path, folder)) })
	}
	if !strings.HasPrefix(name, folder) {
		return
	}
	if row(name) < 0 {
		t.Errorf("%s has no place among the host's parts", name)
	}
	for _, imported := range imports {
		imported = strings.TrimPrefix(imported, module)
		if strings.HasPrefix(imported, folder) && row(imported) <= row(name) {
			t.Errorf("%s imports %s, which is not below it", name, imported)
		}
	}
}

// TestImportsRunOneWay holds the layers apart, on every platform.
func TestImportsRunOneWay(t *testing.T) {
	// What each folder may depend on within the module, directly or not.
	layers := map[string][]string{
		"sdk":              {"internal/wincmd"},
		"governance":       nil,
		"redaction":        nil,
		"config":           {"governance", "redaction", "sdk/confine", "internal"},
		"host":             {"config", "governance", "redaction", "sdk", "internal"},
		"plugins":          {"sdk", "internal"},
		"examples/backend": {"sdk"},
	}
	onlyImporter := map[string]string{"github.com/hashicorp/hcl": "config", "github.com/modelcontextprotocol": "host/mcpserver", "github.com/hashicorp/go-plugin": "sdk"}
	for _, system := range []string{"linux", "darwin", "windows"} {
		list := exec.Command("go", "list", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, module+"...")
		list.Env = append(list.Environ(), "GOOS="+system, "CGO_ENABLED=0")
		output, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(string(output)) {
			parts := strings.Split(line, "|")
			name := strings.TrimPrefix(parts[0], module)
			checkHostPart(t, name, strings.Fields(parts[1]))
			for _, imported := range strings.Fields(parts[1]) {
				owner, owned := "", false
				for library, folder := range onlyImporter {
					if within(imported, library) {
						owner, owned = folder, true
					}
				}
				impure := within(name, "governance") && within(imported, "os", "net", "syscall") && imported != "net/netip"
				private := within(name, "host/mcpserver", "examples") && strings.HasPrefix(imported, module) && strings.Contains(imported, "/internal/")
				if impure || private || (owned && !within(name, owner)) {
					t.Errorf("on %s, %s imports %s", system, name, imported)
				}
			}
			for _, dependency := range strings.Fields(parts[2]) {
				dependency, ours := strings.CutPrefix(dependency, module)
				for layer, allowed := range layers {
					if ours && within(name, layer) && !within(dependency, layer) && !within(dependency, allowed...) {
						t.Errorf("on %s, %s depends on %s", system, name, dependency)
					}
				}
			}
		}
	}
}
