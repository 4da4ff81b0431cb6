package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/workspace"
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
	if len(n.DenyHosts) > 0 && v.HasMachineNetwork() {
		v.add("sandbox.deny_hosts", "Entry cannot take effect", "Programs have the machine's whole network, so no host can be denied. %s", ownNetworkAdvice)
	}
	v.checkReach("sandbox", n.Hosts, n.Ports)
}

const ownNetworkAdvice = `Use the linux_sandbox backend and leave sandbox.network out, or remove the list.`

// HasMachineNetwork reports whether programs reach all that the machine does.
func (p *Policy) HasMachineNetwork() bool {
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
	case v.HasMachineNetwork():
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

func accessSettings(a *governance.Access, l *governance.Login) map[string]settings {
	return map[string]settings{
		"access": {"hosts": list(&a.Hosts), "ports": ports(&a.Ports), "read": list(&a.Read), "write": list(&a.Write)},
		"login":  {"accounts": list(&l.Accounts), "secrets": list(&l.Secrets), "servers": list(&l.Servers), "variables": table(&l.Variables)},
	}
}

func (v *validator) checkLogin(k key, l governance.Login) {
	for i, account := range l.Accounts {
		if !slices.Contains(governance.Accounts, account) {
			v.add(k.dot("accounts").at(i), "Unknown account", "Write %s. For another program, list its variables in secrets.", either(governance.Accounts))
		}
	}
	for i, name := range l.Secrets {
		// The token of MCP over HTTP would let a program answer approvals.
		if prefix := strings.TrimSuffix(name, "*"); prefix == "" || strings.Contains(prefix, "*") || governance.MatchID(name, "TOOLHOST_TOKEN") {
			v.add(k.dot("secrets").at(i), "Invalid secret", `Name a variable of yours, or the start of some, as in "TF_TOKEN_*".`)
		} else {
			v.checkVariable(k.dot("secrets").at(i), prefix, map[string]bool{})
		}
	}
	for i, server := range l.Servers {
		variable, host := governance.SplitServer(server)
		if _, err := governance.ParseHost(host); err != nil && (host != "" || variable == "") {
			v.add(k.dot("servers").at(i), "Invalid host", "%q: %v.", server, err)
		} else if variable == "TOOLHOST_TOKEN" {
			v.add(k.dot("servers").at(i), "Invalid host", "Name a variable that holds a URL.")
		}
	}
	for name, value := range l.Variables {
		v.checkVariable(k.dot("variables").named(name), name, map[string]bool{})
		v.checkText(k.dot("variables").named(name), value)
	}
}

// checkOwnAccess checks the access blocks of executables and rules.
func (v *validator) checkOwnAccess() {
	for i := range v.Executables {
		k, entry := key("executable").at(i), &v.Executables[i]
		v.checkAccess(k.dot("access"), &entry.Access)
		v.checkLogin(k.dot("login"), entry.Login)
		for j := range entry.Rules {
			k, rule := k.dot("rule").at(j).dot("access"), &entry.Rules[j]
			v.checkAccess(k, &rule.Access)
			v.checkLogin(k.parent().dot("login"), rule.Login)
			if rule.Decision == governance.Deny && rule.GivesAccess() {
				v.add(k, "Access has no effect", "A command that is denied does not run. Remove the block, or change the rule's decision.")
			}
		}
	}
}

func (v *validator) checkAccess(k key, a *governance.Access) {
	if a.IsZero() {
		return
	}
	if v.Process.Backend == LocalSpawn {
		v.add(k, "Access has no effect", `local_spawn confines nothing, so every program has all access. Set process.backend = "linux_sandbox", or remove the block.`)
		return
	}
	v.checkReach(k, a.Hosts, a.Ports)
	v.checkAccessPaths(k.dot("read"), a.Read)
	v.checkAccessPaths(k.dot("write"), a.Write)
}

func (v *validator) checkAccessPaths(k key, paths []string) {
	for i, written := range paths {
		v.makeAbsolute(k.at(i), &paths[i])
		_, pattern := v.splitPattern(written, false)
		switch path := realPath(paths[i]); {
		case pattern != "" || strings.HasPrefix(written, "!"):
			v.add(k.at(i), "Pattern in access", "%q: an access block takes plain paths. Name each file or folder.", written)
		case v.Sandbox.Hides(path) || workspace.Under(realPath(v.StateDir), path):
			v.add(k.at(i), "Entry cannot take effect", "%q lies in sandbox.hide or the state folder, which no program gets past. Remove the entry.", written)
		}
	}
}

// Hides reports whether the hide list covers a path.
func (s *Sandbox) Hides(path string) bool {
	covers := func(hidden string) bool {
		return workspace.Under(hidden, path) || workspace.Under(realPath(hidden), path)
	}
	return slices.ContainsFunc(s.Hide, covers) || s.PatternsCover(HideList, path)
}

// OwnAccess describes the access of each executable and rule that has some, as in
// "gh (rule read): hosts api.github.com".
func (p *Policy) OwnAccess() (lines []string) {
	add := func(who string, access governance.Access, login governance.Login) {
		if what := strings.Trim(access.String()+"; "+login.String(), "; "); what != "" {
			lines = append(lines, who+": "+what)
		}
	}
	for _, entry := range p.Executables {
		add(entry.Name(), entry.Access, entry.Login)
		for _, rule := range entry.Rules {
			add(fmt.Sprintf("%s (rule %s)", entry.Name(), rule.Name), rule.Access, rule.Login)
		}
	}
	return lines
}

// Access returns the hosts and ports as access.
func (n Network) Access() governance.Access { return governance.Access{Hosts: n.Hosts, Ports: n.Ports} }

func detachAccess(a *governance.Access) {
	detach(&a.Hosts, &a.Read, &a.Write)
	a.Ports = slices.Clone(a.Ports)
}
