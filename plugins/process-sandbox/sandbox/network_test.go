//go:build linux && (amd64 || arm64)

package sandbox

import (
	"fmt"
	"net"
	"os"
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

func TestOutsideListenersAreOutOfReach(t *testing.T) {
	w := newWorld(t)
	w.outside(`mkdir ../shown`)
	w.setup.Sandbox.Read = append(w.setup.Sandbox.Read, w.home+"/shown")
	p := w.start()
	t.Chdir(w.setup.Root)
	addresses := [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", "../socket"}, {"unix", fmt.Sprint("@toolhost-test-", os.Getpid())}}
	if landlockABI() >= 9 {
		addresses = append(addresses, [2]string{"unix", "../shown/socket"}, [2]string{"unix", "socket"})
	}
	for _, address := range addresses {
		l, err := net.Listen(address[0], address[1])
		must(t, err)
		p.guards("connect: ", fmt.Sprintf(`"$SELF" dial %s %s`, address[0], l.Addr()))
		must(t, l.Close())
	}
	p.works(`mkfifo /tmp/up; for s in /tmp/s own; do "$SELF" listen unix $s >/tmp/up & read x </tmp/up; "$SELF" dial unix $s; done`)
}

func TestHidingASocketNeedsNoLandlock(t *testing.T) {
	w := newWorld(t)
	t.Chdir(w.setup.Root)
	l, err := net.Listen("unix", "socket")
	must(t, err)
	defer l.Close()
	w.setup.Sandbox.Hide = append(w.setup.Sandbox.Hide, w.setup.Root+"/socket")
	w.landlock = 0
	w.start().guards(refused, `"$SELF" dial unix socket`)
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
