package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/config/packs"
)

// A pack's examples are tried only when its text is included as a file.
func TestEachPackPassesItsExamplesAndMeansTheSameAsAFile(t *testing.T) {
	for _, name := range packs.Names() {
		for _, process := range []string{"", "backend = \"linux_sandbox\"\nrequired_confinement = \"hardened\""} {
			dir := t.TempDir()
			text, _ := packs.Text(name)
			if err := os.WriteFile(filepath.Join(dir, name+".hcl"), []byte(text), 0o644); err != nil {
				t.Fatal(err)
			}
			var both []*config.Policy
			for _, line := range []string{`use "` + name + `" {}`, `include = ["` + name + `.hcl"]`} {
				p, err := config.Parse([]byte(line+"\nprocess {\nroot = \".\"\nsearch_paths = host_path\n"+process+"\n}"), filepath.Join(dir, "toolhost.hcl"))
				if err != nil {
					t.Fatalf("%s: %v", line, err)
				}
				for _, entry := range p.Executables {
					for i := range entry.Rules {
						entry.Rules[i].Match, entry.Rules[i].NotMatch = nil, nil
					}
				}
				p.Packs, p.Included = nil, nil
				both = append(both, p)
			}
			if both[0].Digest() != both[1].Digest() {
				t.Errorf("%s as a pack:\n%+v\nand as a file:\n%+v", name, both[0], both[1])
			}
			if empty := config.New(dir); !reflect.DeepEqual(both[0].Tools, empty.Tools) || both[0].Shell.Allow || both[0].Shell.ExposeTool {
				t.Errorf("%s enables a tool", name)
			}
		}
	}
}
