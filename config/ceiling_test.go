package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAnExceptionNarrowsOnlyItsOwnSideOfTheCeiling(t *testing.T) {
	for _, c := range []struct {
		own, ceiling string
		hidden       map[string]bool
	}{
		{`".env*"`, `".env*", "!.env.example"`, map[string]bool{".env.example": true}},
		{`".env*", "!.env.example"`, `".env*"`, map[string]bool{".env.example": true}},
		{`".env*", "!.env.example"`, `".env*", "!.env.example"`, map[string]bool{".env": true, ".env.example": false}},
		{`".env*", "!.env.example"`, `".env*", "!.env.sample"`, map[string]bool{".env.example": true, ".env.sample": true}},
		{`".env*", "!.env.example"`, `"*.pem", "!test*.pem"`, map[string]bool{".env.example": false, "test1.pem": false, "a.pem": true}},
		{`"keys/*.pem"`, `"*.pem", "!ca.pem"`, map[string]bool{"keys/ca.pem": true, "ca.pem": false}},
	} {
		dir, ceilingFile := t.TempDir(), filepath.Join(t.TempDir(), "policy.hcl")
		if err := os.WriteFile(ceilingFile, []byte("sandbox { hide = ["+c.ceiling+"] }"), 0o600); err != nil {
			t.Fatal(err)
		}
		p, err := parseSandboxed(dir, "sandbox { hide = ["+c.own+"] }")
		if err == nil {
			p, err = p.under(ceilingFile)
		}
		if err != nil || p.Ceiling.Broken != "" {
			t.Fatalf("%s under %s: %v, %+v", c.own, c.ceiling, err, p)
		}
		for name, want := range c.hidden {
			if got := p.Sandbox.PatternsCover(HideList, filepath.Join(p.Process.Root, name)); got != want {
				t.Errorf("%s under %s: %s is hidden: %t", c.own, c.ceiling, name, got)
			}
		}
	}
}
