package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/toolhost/toolhost/config"
	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/host/change"
)

func (c *cli) statusCommand() *cobra.Command {
	var prompt bool
	cmd := c.reporting(&cobra.Command{
		Use: "status", Short: "Report what is and is not enforced, and exit 1 if nothing can run", Args: noArguments,
		RunE: func(*cobra.Command, []string) error {
			return c.withHost(nil, func(ctx context.Context, h *host.Host) error {
				if err := h.Changes().Checkpoint(ctx); err != nil {
					c.note("no call can run, since no checkpoint can be made: %v", err)
				}
				status := h.Status(ctx)
				policy, err := c.policy.InForce()
				if err != nil {
					return err
				}
				nodes := h.Nodes(ctx)
				text := describeStatus(policy, status, nodes)
				if prompt {
					text = status.Prompt()
				}
				err = c.report(struct {
					host.Status
					Nodes []host.NodeStatus `json:"nodes,omitempty"`
				}{status, nodes}, text)
				if err != nil || status.Available || slices.ContainsFunc(nodes, func(n host.NodeStatus) bool { return n.Available }) {
					return err
				}
				return exitStatus(1)
			})
		},
	})
	cmd.Flags().BoolVar(&prompt, "prompt", false, "print text for a model's prompt")
	cmd.MarkFlagsMutuallyExclusive("json", "prompt")
	return cmd
}

// rows are the lines of one section of the status.
type rows [][]string

// add adds a line for each value.
func (r *rows) add(label string, values ...string) {
	for _, value := range values {
		*r = append(*r, []string{"  " + label, value})
	}
}

// list adds the items on one line, unless there are none.
func (r *rows) list(label string, items []string) {
	if len(items) > 0 {
		r.add(label, strings.Join(items, ", "))
	}
}

func describeStatus(policy *config.Policy, s host.Status, nodes []host.NodeStatus) string {
	sections := []struct {
		title string
		rows  rows
	}{
		{"What programs can do", describeReach(policy, s)}, {"Limits", describeLimits(policy)}, {"Changes", describeRecord(s.Changes)},
		{"Where this comes from", describeOrigin(policy, s)}, {"What is enforced", describeEnforcement(s)},
	}
	var headline string
	switch {
	case s.Node != "":
		headline = "Programs run on the node " + s.Node + "."
		sections = append(sections[1:2], sections[3])
	case !s.Available && len(nodes) > 0:
		headline, sections = "Nothing will run on this machine: "+s.UnavailableReason, sections[3:]
	case !s.Available:
		headline, sections = "Nothing will run: "+s.UnavailableReason, sections[3:]
	case s.Applied == governance.Hardened:
		headline = "Programs run in a sandbox, which toolhost has tested on this machine."
	case policy.Unconfined:
		headline = "Programs run as you, unconfined, as you chose for this machine. `toolhost trust --sandbox` ends that."
	default:
		headline = "Programs are not fully confined: whatever is not enforced below, they can do with your rights."
	}
	text := headline + "\n"
	for _, section := range sections {
		text += "\n" + section.title + "\n" + table(section.rows)
	}
	for _, node := range nodes {
		text += "\nNode " + node.Name + "\n" + table(describeNode(node))
	}
	return text
}

func describeReach(policy *config.Policy, s host.Status) (r rows) {
	if s.Enforcement.Filesystem == governance.Enforced {
		r.add("writable", append(s.Writable, "a home and a /tmp of their own")...)
		r.add("readable", append([]string{"the system's folders, and those on PATH"}, s.Readable...)...)
		r.add("read-only", s.Protected...)
		r.add("hidden", append([]string{"the rest of your home"}, s.Hidden...)...)
	} else {
		r.add("files", "all that you can read and write")
	}
	switch {
	case s.Enforcement.Network != governance.Enforced:
		r.add("network", "all that this machine reaches")
	case policy.Offline:
		r.add("network", "none, and no call can ask for any")
	case len(s.Access.Hosts) == 0:
		r.add("network", "no host, until you approve one")
	}
	for _, list := range s.Access.Lists() {
		r.list(list.Kind, list.Items)
	}
	r.list("denied hosts", s.DenyHosts)
	r.add("own access", s.OwnAccess...)
	if !s.Kept.IsZero() {
		r.add("approved for always", s.Kept.String())
	}
	return r
}

func describeLimits(policy *config.Policy) (r rows) {
	limits, box := policy.Limits, policy.Sandbox
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	r.add("a call", fmt.Sprintf("%s, and %d at once", plainDuration(limits.Timeout), limits.Concurrency))
	r.add("a job", fmt.Sprintf("%s, and %d at once", plainDuration(limits.JobTimeout), limits.JobCount))
	r.add("output", fmt.Sprintf("%s for a model, %s kept of each stream", size(int64(limits.ModelOutputBytes)), size(limits.StoredOutputBytes)))
	for _, limit := range []struct {
		label, text string
		set         bool
	}{
		{"memory", size(box.MemoryBytes), box.MemoryBytes > 0}, {"one file", size(box.FileBytes), box.FileBytes > 0},
		{"processor time", plainDuration(box.CPUTime), box.CPUTime > 0},
		{"processes", strconv.Itoa(box.Processes), box.Processes > 0}, {"open files", strconv.Itoa(box.OpenFiles), box.OpenFiles > 0},
	} {
		if limit.set {
			r.add(limit.label, limit.text)
		}
	}
	return r
}

// plainDuration writes ten minutes as "10m", not "10m0s".
func plainDuration(d time.Duration) string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String())
}

func describeOrigin(policy *config.Policy, s host.Status) (r rows) {
	r.add("policy", s.PolicyFiles...)
	r.list("packs", s.Packs)
	r.add("the machine's ceiling", s.CeilingFiles...)
	r.add("policy sha256", s.PolicySHA256)
	r.add("state folder", policy.StateDir)
	r.add("audit log is sent to", s.Collectors...)
	return r
}

func describeEnforcement(s host.Status) (r rows) {
	r.add("backend", s.Backend)
	r.add("confinement required", string(s.Required))
	r.add("confinement applied", string(s.Applied))
	r.add("available", strconv.FormatBool(s.Available))
	r.addLevels(s.Enforcement)
	// The default would read as a second verdict on the sandbox, though it confines nothing.
	if s.HardeningProfile != governance.Baseline {
		r.add("tool runner profile", string(s.HardeningProfile))
	}
	if s.Available {
		r.add("note", s.Notes...)
	}
	return r
}

func (r *rows) addLevels(e governance.Enforcement) {
	r.add("filesystem", string(e.Filesystem))
	r.add("network", string(e.Network))
	r.add("resource", string(e.Resource))
	r.add("syscall", string(e.Syscall))
	r.add("identity", string(e.Identity))
	r.add("daemon escape", string(e.DaemonEscape))
	r.add("process tree cleanup", string(e.ProcessTreeCleanup))
	r.add("timeout", string(e.Timeout))
}

func describeRecord(s change.Status) (r rows) {
	if s.Recorded {
		r.add("changes", fmt.Sprintf("recorded, and kept for %s within %s", s.KeepFor, humanize.IBytes(uint64(s.KeepBytes))))
	} else {
		r.add("changes", "not recorded, and cannot be undone")
	}
	r.add("not recorded", s.Unrecorded...)
	r.list("guards that prevent", s.Prevented)
	r.list("guards that take back", s.TakenBack)
	r.list("not guarded", s.Unguarded)
	if s.Held > 0 {
		r.add("held", count(s.Held, "change")+"; see `toolhost approvals list`")
	}
	return r
}
