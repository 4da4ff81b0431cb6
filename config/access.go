package config

import (
	"strconv"

	"github.com/toolhost/toolhost/governance"
)

// Network is what every call of a sandbox with its own network can reach.
type Network struct {
	// Hosts and Ports are as in governance.Access.
	Hosts []string `json:",omitempty"`
	Ports []int    `json:",omitempty"`
	// DenyHosts are out of reach whatever a rule or a call asks for. An entry with
	// no port means every port.
	DenyHosts []string `json:",omitempty"`
}

// IsZero reports whether nothing is listed.
func (n Network) IsZero() bool { return len(n.Hosts)+len(n.Ports)+len(n.DenyHosts) == 0 }

func (p *Policy) networkMode(v value) {
	toggle(&p.Sandbox.HostNetwork, "none", "host")(v)
	p.Offline = !p.Sandbox.HostNetwork
}

func ports(field *[]int) reader {
	return func(v value) {
		if !v.CanIterateElements() {
			v.refuse("Write a list of numbers in square brackets, such as [3000].")
			return
		}
		var texts []string
		list(&texts)(v)
		for _, text := range texts {
			port, err := strconv.Atoi(text)
			if err != nil {
				v.refuse("Each port is one whole number, as in [3000, 8080].")
			}
			*field = append(*field, port)
		}
	}
}

func (v *validator) checkNetwork() {
	n := &v.Network
	v.checkHosts("sandbox.deny_hosts", n.DenyHosts)
	if len(n.DenyHosts) > 0 && v.hasMachineNetwork() {
		v.add("sandbox.deny_hosts", "Entry cannot take effect", "Programs have the machine's whole network, so no host can be denied. %s", ownNetworkAdvice)
	}
	v.checkReach("sandbox", n.Hosts, n.Ports)
}

const ownNetworkAdvice = `Use the linux_sandbox backend and leave sandbox.network out, or remove the list.`

func (p *Policy) hasMachineNetwork() bool {
	return p.Sandbox.HostNetwork || p.Process.Backend == LocalSpawn
}

// checkReach checks the hosts and ports that the block at k gives.
func (v *validator) checkReach(k key, hosts []string, ports []int) {
	v.checkHosts(k.dot("hosts"), hosts)
	denied, _ := governance.ParseHosts(v.Network.DenyHosts)
	for i, entry := range hosts {
		if h, err := governance.ParseHost(entry); err == nil && denied.DeniesAll(h) {
			v.add(k.dot("hosts").at(i), "Entry cannot take effect", "%q is also in sandbox.deny_hosts, which wins. Remove it from one of the two.", entry)
		}
	}
	for i, port := range ports {
		if port < 1 || port > governance.MaxPort {
			v.add(k.dot("ports").at(i), "Invalid port", "Write a number from 1 to %d.", governance.MaxPort)
		}
	}

	if len(hosts) > 0 {
		k = k.dot("hosts")
	} else {
		k = k.dot("ports")
	}
	switch {
	case len(hosts)+len(ports) == 0:
	case v.Offline:
		v.add(k, "Entry cannot take effect", `network = "none" refuses all hosts and ports. Remove that line: programs then reach only what is listed or approved.`)
	case v.hasMachineNetwork():
		v.add(k, "Entry cannot take effect", "Programs have the machine's whole network, so this list limits nothing. %s", ownNetworkAdvice)
	}
}

// checkHosts gives each entry its canonical spelling.
func (v *validator) checkHosts(k key, entries []string) {
	for i, entry := range entries {
		h, err := governance.ParseHost(entry)
		if err != nil {
			v.add(k.at(i), "Invalid host", "%q: %v.", entry, err)
			continue
		}
		entries[i] = h.String()
	}
}
