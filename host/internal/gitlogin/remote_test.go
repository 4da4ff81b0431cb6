package gitlogin

import (
	"strings"
	"testing"
)

func TestParseAddress(t *testing.T) {
	for address, want := range map[string]string{
		"https://example.com/a.git": "https example.com", "git@example.com:a/b.git": "ssh example.com", "ours:/srv/a": "ssh ours",
		"ssh://git@[::1]:2222/a": "ssh [::1]:2222", "../bare.git": "", "/srv/a:b": "", "file:///srv/a": "", "ext::sh -c x": "",
		"-oProxyCommand=x:a": "", "ssh://-oX/a": "", "https://example.com/a\nhost=other": "", "*.example.com:a": "",
	} {
		got := ""
		if parsed := parseAddress(address); parsed != nil {
			got = parsed.Scheme + " " + parsed.Host
		}
		if got != want {
			t.Errorf("%q: got %q, want %q", address, got, want)
		}
	}
}

func TestDestination(t *testing.T) {
	for line, want := range map[string]string{
		"push": "", "-C sub -c a=b push -u fork main": "fork", "push -o ci.skip fork": "fork", "push --repo=fork --tags": "fork",
		"push --force-with-lease=main:abc fork": "fork",
	} {
		if c, ok := Parse(strings.Fields(line)); !ok || c.destination() != want {
			t.Errorf("%s: got %q, %v", line, c.destination(), ok)
		}
	}
}

func FuzzParseAddress(f *testing.F) {
	f.Add("git@example.com:a")
	f.Add("ssh://a@[::1]:22/b")
	f.Fuzz(func(t *testing.T, address string) {
		if parsed := parseAddress(address); parsed != nil && (strings.HasPrefix(parsed.Hostname(), "-") || strings.ContainsAny(parsed.Hostname(), " \n*\"$")) {
			t.Fatalf("%q gives ssh the name %q", address, parsed.Hostname())
		}
	})
}
