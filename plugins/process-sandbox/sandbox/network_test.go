//go:build linux && (amd64 || arm64)

package sandbox

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func init() {
	helpers["listen"] = func() {
		l, err := net.Listen(os.Args[2], os.Args[3])
		exitOn(err)
		defer l.Close()
		fmt.Println("listening")
		time.Sleep(time.Minute)
	}
	helpers["dial"] = func() {
		_, err := net.Dial(os.Args[2], os.Args[3])
		exitOn(err)
	}
}

// listen opens a socket outside the sandbox, until the test ends.
func listen(t *testing.T, network, address string) net.Listener {
	l, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() { _ = l.Close() })
	return l
}

func TestOutsideListenersAreOutOfReach(t *testing.T) {
	w := newWorld(t)
	p := w.start()
	p.guards(refused, fmt.Sprint(`"$SELF" dial tcp `, listen(t, "tcp", "127.0.0.1:0").Addr()))
	p.guards(refused, fmt.Sprint(`"$SELF" dial unix `, listen(t, "unix", "@toolhost-test-"+rand.Text()).Addr()))
	listen(t, "unix", w.home+"/s")
	p.guards(absent, `"$SELF" dial unix ../s`)
}

// onEachLandlock runs a test as on this kernel, and as on ones whose Landlock
// knows nothing of sockets.
func onEachLandlock(t *testing.T, test func(t *testing.T, w *world)) {
	for _, abi := range slices.Compact([]int{landlockABI(), min(landlockABI(), socketsABI-1), 0}) {
		t.Run(fmt.Sprint(abi), func(t *testing.T) {
			w := newWorld(t)
			w.landlock = abi
			// Others may use the sockets, so that a change of user is not what stops root's programs.
			defer unix.Umask(unix.Umask(0))
			test(t, w)
		})
	}
}

func TestShownSocketsAreOutOfReach(t *testing.T) {
	onEachLandlock(t, func(t *testing.T, w *world) {
		w.outside(`mkdir ../shown sub; ln -s shown ../link`)
		root := w.setup.Root
		w.setup.Sandbox.Read = append(w.setup.Sandbox.Read, w.home+"/shown")
		w.setup.Sandbox.Write = []string{root + "/meant"}
		p := w.start()
		p.works(`true`)
		equal(t, strings.Contains(strings.Join(p.Notes, "\n"), "socket files"), w.landlock < socketsABI)

		t.Chdir(root + "/sub")
		for _, name := range []string{root + "/s", w.home + "/link/s", "relative", root + "/moved.123", root + "/meant"} {
			listen(t, "unix", name)
		}
		w.outside(`mv moved.123 moved`)
		datagrams, err := net.ListenPacket("unixgram", root+"/d")
		must(t, err)
		defer datagrams.Close()
		for _, address := range []string{"unix s", "unix ../shown/s", "unix sub/relative", "unix moved", "unixgram d"} {
			p.guards(w.socketRefusal(), `"$SELF" dial `+address)
		}
		p.fails(w.socketRefusal(), `mv sub other; ln sub/relative hard; "$SELF" dial unix other/relative || "$SELF" dial unix sub/relative || "$SELF" dial unix hard`)
		p.works(`"$SELF" dial unix meant`)
		p.works(`mkfifo /tmp/up; for s in /tmp/s own; do "$SELF" listen unix $s >/tmp/up & read x </tmp/up; "$SELF" dial unix $s; done`)
	})
}

func TestLateSocketIsOutOfReach(t *testing.T) {
	onEachLandlock(t, func(t *testing.T, w *world) {
		j := w.start().background(`sleep 0.6; echo up; until test -e s; do sleep 0.01; done; while "$SELF" dial unix s; do sleep 0.1; done`)
		listen(t, "unix", w.setup.Root+"/s")
		<-j.done
		equal(t, j.exit.Code, 0)
		equal(t, strings.Contains(j.rest(), w.socketRefusal()), true)
	})
}

// socketRefusal is what a program is told of one of the machine's socket files.
func (w *world) socketRefusal() string {
	if w.landlock >= socketsABI {
		return "connect: " + denied
	}
	return "connect: " + refused
}

func TestPolicySharesOneLoopback(t *testing.T) {
	const dial = `"$SELF" dial tcp 127.0.0.1:8080`
	w := newWorld(t)
	founder, server := w.start(), w.start()
	j := server.background(`exec "$SELF" listen tcp 127.0.0.1:8080`)
	founder.works(dial)
	founder.Close()

	// The only plugin left takes no part in a join.
	pid := j.plugin(t)
	must(t, unix.Kill(pid, unix.SIGSTOP))
	defer func() { _ = unix.Kill(pid, unix.SIGCONT) }()
	w.start().works(dial)
	newWorld(t).start().fails(refused, dial)
}

func TestPluginsThatStartTogetherAgree(t *testing.T) {
	w := newWorld(t)
	w.start().Close()
	var namespaces [6]string
	var all sync.WaitGroup
	for i := range namespaces {
		all.Go(func() { namespaces[i], _, _ = w.describe().try(`readlink /proc/self/ns/net /proc/self/ns/pid`) })
	}
	all.Wait()
	for _, namespace := range namespaces {
		equal(t, namespace, w.start().works(`readlink /proc/self/ns/net /proc/self/ns/pid`))
	}
}
