//go:build linux

package acceptance

import (
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"github.com/toolhost/toolhost/host"
	"github.com/toolhost/toolhost/internal/testbin"
)

// unpack writes the files of a test script into a new folder, with $HOME in them
// meaning that folder. It skips unless root has some programs.
func unpack(b *testing.B, script string, programs ...string) (dir string) {
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil || os.Geteuid() != 0 {
			b.Skip("this needs root and " + program)
		}
	}
	archive, err := txtar.ParseFile(filepath.Join(scripts, "nodes", script))
	must(b, err)
	dir, err = os.MkdirTemp("", "node") // It is short enough for a socket.
	must(b, err)
	b.Cleanup(func() { removeAll(dir) })
	for _, file := range archive.Files {
		path := filepath.Join(dir, file.Name)
		must(b, os.MkdirAll(filepath.Dir(path), 0o755))
		must(b, os.WriteFile(path, []byte(strings.ReplaceAll(string(file.Data), "$HOME", dir)), 0o644))
	}
	return dir
}

func runs(b *testing.B, argv ...string) func() {
	return func() {
		cmd := exec.Command(argv[0], argv[1:]...)
		cmd.Stdout = io.Discard
		must(b, cmd.Run())
	}
}

func callsOn(b *testing.B, command []string, request host.Request) func() {
	h := nodeProject(b, map[string][]string{"far": command}).open()
	return func() {
		if result := h.Run(b.Context(), request); result.Error != nil || *result.ExitCode != 0 {
			b.Fatal(result.Error, result.Stderr)
		}
	}
}

// sshNode returns the start of a command for ssh over a ControlMaster, and a node's command.
func sshNode(b *testing.B) (ssh, node []string, root string) {
	needSandbox(b)
	dir := unpack(b, "ssh.txtar", "ssh", "/usr/sbin/sshd")
	in(b, dir, nil, "sh", "-ec", "for key in server key; do ssh-keygen -qN '' -t ed25519 -f $key; done; cp key.pub authorized")
	plain := []string{
		"ssh", "-F", "none", "-i", dir + "/key", "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=" + dir + "/known",
		"-o", "ProxyCommand=env HOME=" + dir + " sh " + dir + "/sshd.sh",
	}
	ssh = slices.Concat(plain, []string{"-S", dir + "/master", "ours"})
	master := exec.Command("ssh", slices.Concat(plain[1:], []string{"-MN", "-S", dir + "/master", "ours"})...)
	must(b, master.Start())
	b.Cleanup(func() {
		_ = master.Process.Kill()
		_ = master.Wait()
	})
	if !soon(func() bool { return exec.Command("ssh", "-S", dir+"/master", "-O", "check", "ours").Run() == nil }) {
		b.Fatal("ssh did not connect")
	}
	root = filepath.Join(dir, "there")
	return ssh, slices.Concat(plain, []string{"ours", testbin.Path(b, "cmd/toolhost"), "node", "--root", root, "--confinement", "hardened"}), root
}

func BenchmarkRatioNodeToSSHMaster(b *testing.B) {
	ssh, node, _ := sshNode(b)
	ours := callsOn(b, node, host.Request{Node: "far", Executable: "true", Provenance: "trusted"})
	contest{rounds: 10, calls: 20, target: 0.5}.run(b, ours, runs(b, append(ssh, "/bin/true")...))
}

func BenchmarkRatioNodeOutputToSSH(b *testing.B) {
	ssh, node, root := sshNode(b)
	var text strings.Builder
	for i := 0; text.Len() < 16<<20; i++ {
		fmt.Fprintf(&text, "ok  \texample.com/project/package%d\t0.%03ds\n", i, i%1000)
	}
	must(b, os.WriteFile(filepath.Join(root, "log"), []byte(text.String()), 0o644))
	flood := "cat" + strings.Repeat(" "+filepath.Join(root, "log"), 16)
	contest{rounds: 5, calls: 1, target: 2}.run(b, callsOn(b, node, on("far", flood)), runs(b, append(ssh, flood)...))
}

func BenchmarkRatioNodeToPodmanExec(b *testing.B) {
	dir := unpack(b, "container.txtar", "podman", "runc", "busybox")
	b.Setenv("CONTAINERS_CONF", filepath.Join(dir, "containers.conf"))
	b.Setenv("CONTAINERS_STORAGE_CONF", filepath.Join(dir, "storage.conf"))
	in(b, dir, nil, "sh", "image.sh")
	name := strings.ToLower(rand.Text())
	b.Cleanup(func() { _ = exec.Command("podman", "rm", "--force", "--time", "0", name).Run() })
	ours := callsOn(b, []string{
		"podman", "run", "--rm", "-i", "--name", name, "--network", "none", "--log-driver", "none", "-e", "HOME=/tmp",
		"-v", testbin.Path(b, "cmd/toolhost") + ":/toolhost:ro", "-v", dir + "/project:/project", "localhost/tiny", "/toolhost", "node", "--root", "/project",
	}, host.Request{Node: "far", Executable: "true", Provenance: "trusted"})
	contest{rounds: 5, calls: 5, target: 0.1}.run(b, ours, runs(b, "podman", "exec", name, "/bin/true"))
}

// A warm call on this machine, under a policy with 50 nodes and with none.
func BenchmarkRatioIdleNodes(b *testing.B) {
	nodes := map[string][]string{}
	for i := range 50 {
		nodes[fmt.Sprint("node", i)] = []string{"sleep", "60"}
	}
	call := func(p project) func() {
		h := p.open()
		return func() {
			if result := h.Run(b.Context(), host.Request{Executable: "true", Provenance: "trusted"}); result.Error != nil {
				b.Fatal(result.Error)
			}
		}
	}
	contest{rounds: 20, calls: 20, target: 1.1}.run(b, call(nodeProject(b, nodes)), call(nodeProject(b, nil)))
}
