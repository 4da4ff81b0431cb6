package egress

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/toolhost/toolhost/redaction/evidence"
)

func query(name string, kind dnsmessage.Type) []byte {
	question := dnsmessage.Question{Name: dnsmessage.MustNewName(name + "."), Type: kind, Class: dnsmessage.ClassINET}
	packed, _ := (&dnsmessage.Message{Questions: []dnsmessage.Question{question}}).Pack()
	return packed
}

// lookUp returns the zero address for a name that does not resolve.
func lookUp(t *testing.T, c *Call, name string) netip.Addr {
	var response dnsmessage.Message
	if err := response.Unpack(c.Resolve(query(name, dnsmessage.TypeA))); err != nil {
		t.Fatal(err)
	}
	if response.RCode == dnsmessage.RCodeNameError {
		return netip.Addr{}
	}
	return netip.AddrFrom4(response.Answers[0].Body.(*dnsmessage.AResource).A)
}

func TestNamesStandForTheirHosts(t *testing.T) {
	c := newCall(t, []string{"a.test", "b.test:22", "*.c.test"})
	a, b := lookUp(t, c, "A.test"), lookUp(t, c, "b.test")
	if a != lookUp(t, c, "a.test") || !c.Allows(netip.AddrPortFrom(a, 443)) || c.Allows(netip.AddrPortFrom(a, 22)) || !c.Allows(netip.AddrPortFrom(b, 22)) {
		t.Errorf("%s and %s do not stand for their names", a, b)
	}
	for _, name := range []string{"d.test", "*.x.c.test", "x y.c.test", "x\n.c.test", "b.test:22", "127.0.0.1"} {
		if got := lookUp(t, c, name); got.IsValid() {
			t.Errorf("%q resolves to %s", name, got)
		}
	}
	if got := lookUp(t, c, "app.localhost"); !got.IsLoopback() {
		t.Errorf("app.localhost resolves to %s", got)
	}
	if notes := c.Notes(); len(notes) != 1 || !strings.Contains(notes[0], `hosts: ["d.test"]`) {
		t.Errorf("got the notes %q", notes)
	}
}

func TestFloodOfNamesIsBounded(t *testing.T) {
	c := newCall(t, []string{"*.a.test"})
	long := strings.Repeat(strings.Repeat("x", 60)+".", 3)
	var last netip.Addr
	for n := range 70_000 { // more than there are made-up addresses
		last = lookUp(t, c, fmt.Sprintf("n%d.a.test", n))
		lookUp(t, c, fmt.Sprintf("%sn%d.test", long, n))
	}
	if got := c.names.nameOf(last); got != "n69999.a.test" {
		t.Errorf("the last address stands for %s", got)
	}
	if len(c.names.numbers) != maxNames || len(c.names.byNumber) != maxNames || len(c.tally.problems) != maxProblems {
		t.Errorf("it keeps %d names and %d problems", len(c.names.numbers), len(c.tally.problems))
	}
	if notes := c.Notes(); len(notes) != 1 || len(notes[0]) > 1<<10 {
		t.Errorf("got the notes %q", notes)
	}
	hosts, refused := c.Close(), int64(0)
	for _, host := range hosts {
		refused += host.Refused
	}
	if len(hosts) > evidence.MaxHosts || refused != 70_000 {
		t.Errorf("%d entries count %d refusals", len(hosts), refused)
	}
}

func FuzzResolve(f *testing.F) {
	f.Add(query("a.test", dnsmessage.TypeA))
	f.Add(query("b.test", dnsmessage.TypeAAAA))
	f.Add(append(query("a", dnsmessage.TypeA)[:12], 0xc0, 12, 0, 1, 0, 1)) // a name that points at itself
	f.Fuzz(func(t *testing.T, query []byte) {
		c := newCall(t, []string{"a.test"})
		answer := c.Resolve(query)
		if answer == nil {
			return
		}
		var response dnsmessage.Message
		if err := response.Unpack(answer); err != nil || len(answer) > 512 || !bytes.Equal(answer[:2], query[:2]) {
			t.Fatalf("got %x, %v", answer, err)
		}
		for _, record := range response.Answers {
			if name := strings.ToLower(record.Header.Name.String()); name != "a.test." && !strings.HasSuffix("."+name, ".localhost.") {
				t.Fatalf("%q resolves", name)
			}
		}
	})
}

func clientHello(name string) []byte {
	client, server := net.Pipe()
	defer server.Close()
	go func() { _ = tls.Client(client, &tls.Config{ServerName: name}).Handshake() }()
	hello := make([]byte, 16<<10)
	n, _ := server.Read(hello)
	return hello[:n]
}

// inSmallRecords puts each byte of a handshake in a record of its own.
func inSmallRecords(hello []byte) (records []byte) {
	for _, b := range hello[5:] {
		records = append(records, hello[0], hello[1], hello[2], 0, 1, b)
	}
	return records
}

func TestReadOpening(t *testing.T) {
	hello := clientHello("a.test")
	for what, stream := range map[string][]byte{
		"plain": hello, "in small records": inSmallRecords(hello), "with another version": slices.Concat([]byte{22, 1}, hello[2:]),
		"after a warning": slices.Concat([]byte{21, 3, 1, 0, 2, 1, 90}, hello),
	} {
		o, err := readOpening(iotest.OneByteReader(bytes.NewReader(stream)), 443)
		if err != nil || o.serverName != "a.test" || !bytes.Equal(o.data, stream) {
			t.Errorf("%s: got %q and %d bytes, %v", what, o.serverName, len(o.data), err)
		}
	}
	for _, stream := range [][]byte{hello[:100], {22}, append([]byte{22, 3, 1, 0x40, 0, 1, 0, 0xff, 0xff}, make([]byte, 1<<20)...)} {
		if _, err := readOpening(bytes.NewReader(stream), 443); !errors.Is(err, errBadHello) {
			t.Errorf("%.10x: got %v", stream, err)
		}
	}
	for _, stream := range []string{"", "SSH-2.0-x\r\n", "\x16\x01\x00\x00 a length, as MongoDB begins"} {
		if o, err := readOpening(strings.NewReader(stream), 27017); err != nil || o.isTLS || string(o.data) != stream {
			t.Errorf("%q: got %+v, %v", stream, o, err)
		}
	}
}

func FuzzReadOpening(f *testing.F) {
	f.Add(clientHello("a.test"))
	f.Add(inSmallRecords(clientHello("a.test")))
	f.Add([]byte("GET / HTTP/1.1\r\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		from := bytes.NewReader(stream)
		o, err := readOpening(from, 443)
		if read := len(stream) - from.Len(); read > 2*maxHelloBytes {
			t.Fatalf("it read %d bytes", read)
		}
		if err != nil {
			return
		}
		rest, _ := io.ReadAll(from)
		if !bytes.Equal(append(o.data, rest...), stream) || (!o.isTLS && bytes.HasPrefix(stream, []byte{22})) {
			t.Fatalf("got %+v", o)
		}
	})
}

func FuzzAskProxy(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\n\r\n")
	f.Add("HTTP/1.0 407 \x1b[2J\nContent-Length: 9\n\n")
	f.Fuzz(func(t *testing.T, answer string) {
		const banner = "SSH-2.0-x"
		from := strings.NewReader(answer + banner)
		err := askProxy(readOnly{from: from}, nil, "a.test:22")
		if err == nil && (from.Len() < len(banner) || !strings.HasPrefix(answer, "HTTP/")) {
			t.Fatalf("it took the answer, and left %d bytes", from.Len())
		}
	})
}
