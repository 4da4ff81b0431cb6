package egress

import (
	"net/netip"
	"testing"

	"github.com/toolhost/toolhost/governance"
)

func newCall(t testing.TB, hosts []string, denyHosts ...string) *Call {
	t.Helper()
	c, err := New(governance.Access{Hosts: hosts}, denyHosts, false)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// passes stands for no problem.
const passes cause = -1

func causeOf(p *problem) cause {
	if p == nil {
		return passes
	}
	return p.cause
}

func TestCheck(t *testing.T) {
	r := newCall(t, []string{"*.example.com", "localhost:5432", "localhost:25", "127.0.0.1:6379"}, "bad.example.com", "a.example.com:80", "localhost:25").rules
	for _, c := range []struct {
		name string
		port int
		want cause
	}{
		{"a.example.com", 0, passes}, {"a.example.com", 443, passes}, {"a.example.com", 80, denied}, {"a.example.com", 22, notListed},
		{"bad.example.com", 0, denied}, {"example.com", 0, notListed},
		{"127.0.0.1", 5432, passes}, {"::1", 5432, passes}, {"127.0.0.2", 5432, notListed}, {"0.0.0.0", 5432, notListed},
		{"127.0.0.1", 6379, passes}, {"::1", 6379, notListed}, {"::1", 25, denied},
	} {
		if got := causeOf(r.check(governance.Host{Name: c.name, Port: c.port})); got != c.want {
			t.Errorf("%s port %d: got %d, want %d", c.name, c.port, got, c.want)
		}
	}
}

func TestCheckAddress(t *testing.T) {
	r := newCall(t, []string{"example.com", "example.com:8443", "localhost:8443", "169.254.1.1:80"}, "192.0.2.9").rules
	for at, want := range map[string]cause{
		"192.0.2.1:443": passes, "10.0.0.5:443": passes, "[2001:db8::1]:443": passes, "[64:ff9b::192.0.2.1]:443": passes,
		"127.0.0.1:443": leadsToLocal, "127.9.9.9:443": leadsToLocal, "[::1]:443": leadsToLocal, "[::ffff:127.0.0.1]:443": leadsToLocal,
		"0.0.0.0:443": leadsToLocal, "0.1.2.3:443": leadsToLocal, "[::]:443": leadsToLocal, "224.0.0.1:443": leadsToLocal,
		"169.254.1.1:443": leadsToLocal, "[fe80::1%eth0]:443": leadsToLocal, "[64:ff9b::169.254.1.2]:80": leadsToLocal,
		"169.254.1.1:80": passes, "127.0.0.1:8443": passes, "[::1]:8443": passes, "127.0.0.2:8443": leadsToLocal,
		"192.0.2.9:443": denied, "[::ffff:192.0.2.9]:443": denied, "[64:ff9b::192.0.2.9]:443": denied,
	} {
		address := netip.MustParseAddrPort(at)
		if got := causeOf(r.checkAddress(governance.Host{Name: "example.com", Port: int(address.Port())}, address.Addr())); got != want {
			t.Errorf("%s: got %d, want %d", at, got, want)
		}
	}
}

func TestCheckServerName(t *testing.T) {
	r := newCall(t, []string{"a.test", "b.test", "192.0.2.1", "localhost:443"}).rules
	for names, want := range map[[2]string]cause{
		{"a.test", "A.test"}: passes, {"a.test", "b.test"}: wrongName, {"a.test", "c.test"}: wrongName, {"a.test", ""}: wrongName,
		{"192.0.2.1", ""}: passes, {"192.0.2.1", "a.test"}: passes, {"192.0.2.1", "c.test"}: wrongName, {"127.0.0.1", "localhost"}: passes,
	} {
		if got := causeOf(r.checkServerName(governance.Host{Name: names[0], Port: 443}, names[1])); got != want {
			t.Errorf("%q: got %d, want %d", names, got, want)
		}
	}
}
