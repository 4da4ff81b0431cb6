//go:build unix

package acceptance

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"math/big"
	"net"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// registry serves a folder on loopback until the script ends, and sets $PORT. Its
// arguments are the kind (http, https or git) and the folder. git is over HTTPS, with
// the password $PASSWORD. The authority to trust is written to ca.pem in the home.
func registry(ts *testscript.TestScript, _ bool, args []string) {
	kind, dir := args[0], ts.MkAbs(args[1])
	handler := http.FileServer(http.Dir(dir))
	if kind == "git" {
		handler = gitHandler(ts, dir)
	}
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	if kind == "http" {
		server.Start()
	} else {
		server.TLS = &tls.Config{Certificates: []tls.Certificate{localCertificate(ts)}}
		server.StartTLS()
	}
	ts.Defer(server.Close)
	ts.Setenv("PORT", strconv.Itoa(server.Listener.Addr().(*net.TCPAddr).Port))
}

func gitHandler(ts *testscript.TestScript, dir string) http.Handler {
	git, err := exec.LookPath("git")
	ts.Check(err)
	want := ts.Getenv("PASSWORD")
	backend := &cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + dir, "GIT_HTTP_EXPORT_ALL=1", "REMOTE_USER=ann"}}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != want {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	})
}

func localCertificate(ts *testscript.TestScript) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ts.Check(err)
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "localhost"}, DNSNames: []string{"localhost"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	ts.Check(err)
	ts.Check(os.WriteFile(filepath.Join(ts.Getenv("HOME"), "ca.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
}

// inetd runs a shell script for each connection to a port of the loopback, and sets $PORT.
func inetd(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	ts.Check(err)
	ts.Defer(func() { _ = listener.Close() })
	ts.Setenv("PORT", strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	script, variables := ts.MkAbs(args[0]), []string{"HOME=" + ts.Getenv("HOME"), "PATH=" + ts.Getenv("PATH")}
	go func() {
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			socket, _ := conn.File()
			cmd := exec.Command("sh", script)
			cmd.Env, cmd.Stdin, cmd.Stdout = variables, socket, socket
			go func() {
				_ = cmd.Run()
				_, _ = socket.Close(), conn.Close()
			}()
		}
	}()
}

// fill copies a file, and fills in the variables in it.
func fill(ts *testscript.TestScript, _ bool, args []string) {
	text := os.Expand(ts.ReadFile(args[0]), ts.Getenv)
	ts.Check(os.MkdirAll(filepath.Dir(ts.MkAbs(args[1])), 0o755))
	ts.Check(os.WriteFile(ts.MkAbs(args[1]), []byte(text), 0o644))
}
