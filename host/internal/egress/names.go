package egress

import (
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/toolhost/toolhost/governance"
)

const (
	// maxNames bounds the names that a call remembers. The oldest is forgotten first.
	maxNames = 4096
	// answerSeconds is how long a program may keep an answer.
	answerSeconds = 60
)

// names gives each allowed name a made-up address in 198.19.0.0/16, a range that
// is set aside for tests. The address later tells which name a connection is for.
type names struct {
	numbers  map[string]uint16
	byNumber map[uint16]string
	last     uint16
}

func (n *names) addressOf(name string) [4]byte {
	number, known := n.numbers[name]
	if !known {
		if n.numbers == nil {
			n.numbers, n.byNumber = map[string]uint16{}, map[uint16]string{}
		}
		n.last++
		number = n.last
		oldest := number - maxNames
		delete(n.numbers, n.byNumber[oldest])
		delete(n.byNumber, oldest)
		n.numbers[name], n.byNumber[number] = number, name
	}
	return [4]byte{198, 19, byte(number >> 8), byte(number)}
}

// nameOf returns the name that an address was made up for, or else the address itself.
func (n *names) nameOf(address netip.Addr) string {
	address = address.Unmap().WithZone("")
	if b := address.AsSlice(); address.Is4() && b[0] == 198 && b[1] == 19 {
		if name, known := n.byNumber[uint16(b[2])<<8|uint16(b[3])]; known {
			return name
		}
	}
	return address.String()
}

// Resolve implements sdk.Network. It looks nothing up outside.
func (c *Call) Resolve(query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	response := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, OpCode: header.OpCode,
		Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
	}}
	question, err := parser.Question()
	switch {
	case err != nil:
		response.RCode = dnsmessage.RCodeFormatError
	case header.OpCode != 0 || question.Class != dnsmessage.ClassINET:
		response.RCode = dnsmessage.RCodeNotImplemented
	default:
		response.Questions = []dnsmessage.Question{question}
		response.Answers, response.RCode = c.answer(question)
	}
	packed, _ := response.Pack()
	return packed
}

func (c *Call) answer(question dnsmessage.Question) ([]dnsmessage.Resource, dnsmessage.RCode) {
	host, isName := plainName(question.Name.String())
	if !isName {
		return nil, dnsmessage.RCodeNameError
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	// Programs ask for an IPv6 address as well, and some for more. That makes one lookup.
	wantsAddress := question.Type == dnsmessage.TypeA
	isLoopback := host.Name == localhost || (strings.HasSuffix(host.Name, "."+localhost) && !c.rules.allowed.AllowsName(host.Name))
	if refusal := c.rules.check(host); refusal != nil && !isLoopback {
		if wantsAddress {
			c.refuse(refusal)
		}
		return nil, dnsmessage.RCodeNameError
	}
	if !wantsAddress {
		return nil, dnsmessage.RCodeSuccess
	}
	address := loopbacks[0].As4()
	if !isLoopback {
		address = c.names.addressOf(host.Name)
	}
	header := dnsmessage.ResourceHeader{Name: question.Name, Class: question.Class, TTL: answerSeconds}
	return []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: address}}}, dnsmessage.RCodeSuccess
}

// plainName reads a name that a program chose. It must be one that a list could
// have, with no wildcard or port, and no address in disguise.
func plainName(name string) (governance.Host, bool) {
	host, err := governance.ParseHost(name)
	_, notAddress := netip.ParseAddr(host.Name)
	return host, err == nil && !host.Wildcard && host.Port == 0 && notAddress != nil
}
