// Package listening finds the TCP ports that have a server, and connects to none.
package listening

import (
	"os"
	"strconv"
	"strings"
)

// Ports returns those in the network of a process on Linux, which is its ID or "self".
func Ports(process string) (ports []int) {
	const listening = "0A"
	for _, table := range []string{"tcp", "tcp6"} {
		text, _ := os.ReadFile("/proc/" + process + "/net/" + table)
		for line := range strings.Lines(string(text)) {
			fields := strings.Fields(line)
			if len(fields) < 4 || fields[3] != listening {
				continue
			}
			_, digits, _ := strings.Cut(fields[1], ":")
			if port, err := strconv.ParseUint(digits, 16, 16); err == nil {
				ports = append(ports, int(port))
			}
		}
	}
	return ports
}
