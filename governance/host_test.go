package governance

import "testing"

func TestParseHost(t *testing.T) {
	for entry, want := range map[string]string{
		"Example.COM.": "example.com", "*.example.com:8443": "*.example.com:8443", "localhost:5432": "localhost:5432",
		"192.0.2.1": "192.0.2.1", "[2001:DB8:0::1]:22": "[2001:db8::1]:22", "[::ffff:192.0.2.1]": "192.0.2.1", "my_db:05432": "my_db:5432",
	} {
		if got, err := ParseHost(entry); err != nil || got.String() != want {
			t.Errorf("%q: got %q, %v; want %q", entry, got, err, want)
		}
	}
	for _, entry := range []string{
		"", "*", "*.", "a.*.com", "*example.com", "https://example.com", "example.com/x", "git@example.com", "a.com,b.com", " a.com", "a..com",
		"a.com:", "a.com:0", "a.com:65536", "a.com:+1", "a.com:*", "::1", "[::1", "[::1]x", "[a.com]", "[fe80::1%eth0]", "127.1", "0x7f000001",
		"*.192.0.2.1", "-oProxy.com", "\u212aelvin.com", "10.0.0.0/8",
	} {
		if got, err := ParseHost(entry); err == nil {
			t.Errorf("%q is taken for %q", entry, got)
		}
	}
}

func TestHostsMatch(t *testing.T) {
	hosts, err := ParseHosts([]string{"example.com", "*.example.org:8443", "*.example.net"})
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		name            string
		port            int
		allowed, denied bool
	}{
		{"EXAMPLE.com.", 443, true, true}, {"example.com", 80, true, true}, {"example.com", 22, false, true}, {"example.com", 0, false, true},
		{"www.example.com", 443, false, false}, {"a.b.example.org", 8443, true, true}, {"a.example.org", 443, false, false},
		{"example.org", 8443, false, false}, {"badexample.org", 8443, false, false}, {"a.example.org", 0, false, false},
	} {
		if allowed, denied := hosts.Allows(c.name, c.port), hosts.Denies(c.name, c.port); allowed != c.allowed || denied != c.denied {
			t.Errorf("%s port %d: allowed %v, denied %v", c.name, c.port, allowed, denied)
		}
	}
	for entry, want := range map[string]bool{
		"example.com:443": true, "*.example.com": false, "*.a.example.net": true, "*.example.net:80": true, "*.net": false, "a.example.org": false,
	} {
		if h, _ := ParseHost(entry); hosts.AllowsAll(h) != want || hosts.DeniesAll(h) != want {
			t.Errorf("%s: want covered to be %v", entry, want)
		}
	}
}

func FuzzParseHost(f *testing.F) {
	for _, seed := range []string{"example.com", "*.a.b:1", "[::1]:5432", "192.0.2.1."} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		h, err := ParseHost(entry)
		if err != nil {
			return
		}
		if again, err := ParseHost(h.String()); err != nil || again != h || !(Hosts{h}).AllowsAll(h) {
			t.Fatalf("%q reads as %q, and that as %q, %v", entry, h, again, err)
		}
	})
}
