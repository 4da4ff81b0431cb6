//go:build unix

package acceptance

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const mcpInitialize = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`

func mcpStatus(t *testing.T, client *http.Client, r *http.Request) int {
	t.Helper()
	response, err := client.Do(r)
	must(t, err)
	must(t, response.Body.Close())
	return response.StatusCode
}

func TestMCPGuards(t *testing.T) {
	t.Parallel()
	for _, scheme := range []string{"http", "https"} {
		t.Run(scheme, func(t *testing.T) {
			p, client := newMCPProject(t), http.DefaultClient
			var flags []string
			if scheme == "https" {
				// It is started only for its certificate, and a client that trusts it.
				lender := httptest.NewTLSServer(nil)
				defer lender.Close()
				key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
				must(t, err)
				p.write("key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
				p.write("cert", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw})))
				client, flags = lender.Client(), []string{"--tls-cert", p.root + "/cert", "--tls-key", p.root + "/key"}
			}
			c := p.listen(rand.Text(), flags...)
			origin := strings.TrimSuffix(c.url, "/mcp")
			mcpEqual(t, "scheme", strings.HasPrefix(origin, scheme+"://"), true)
			for _, test := range []struct {
				header, value string
				status        int
			}{
				{"Authorization", "bearer " + c.token, 200},
				{"Authorization", "", 401},
				{"Authorization", "Bearer", 401},
				{"Authorization", c.token, 401},
				{"Authorization", "Basic " + c.token, 401},
				{"Authorization", "Bearer " + c.token[1:], 401},
				{"Authorization", "Bearer " + c.token + "x", 401},
				{"Origin", origin, 200},
				{"Origin", scheme + "://other.test", 403},
				{"Origin", scheme + "://127.0.0.1:1", 403},
				{"Origin", "null", 403},
				{"Host", "localhost:1", 200},
				{"Host", "[::1]:1", 200},
				{"Host", "localhost.other.test", 403},
			} {
				status := c.httpRequest(http.MethodGet, nil)
				status.URL.Path = "/status"
				for _, r := range []*http.Request{status, c.httpRequest(http.MethodPost, []byte(mcpInitialize))} {
					if r.Header.Set(test.header, test.value); test.header == "Host" {
						r.Host = test.value
					}
					mcpEqual(t, fmt.Sprint(r.URL.Path, test), mcpStatus(t, client, r), test.status)
				}
			}
		})
	}
}

func TestMCPStatus(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	r := p.listen(rand.Text()).httpRequest(http.MethodGet, nil)
	r.URL.Path = "/status"
	response, err := http.DefaultClient.Do(r)
	must(t, err)
	defer response.Body.Close()
	printed, err := p.command("status", "--json").Output()
	must(t, err)
	var got, want object
	must(t, json.NewDecoder(response.Body).Decode(&got))
	must(t, json.Unmarshal(printed, &want))
	mcpEqual(t, "status", fmt.Sprint(got), fmt.Sprint(want))
}

func TestMCPHidesItsToken(t *testing.T) {
	t.Parallel()
	for _, token := range []string{rand.Text(), "Z" + rand.Text()[:4]} {
		p := newMCPProject(t, "INHERIT=yes")
		p.write("leak", token)
		c := p.listen(token).open(mcp2026, object{})
		result := c.expect(mcpRun("sh", "-c", `echo "$INHERIT ${TOOLHOST_TOKEN-unset}"; cat leak`), "exited")
		mcpEqual(t, "stdout", result.Stdout, "yes unset\n[REDACTED:TOOLHOST_TOKEN]")
	}
}

func TestMCPBoundsHTTP(t *testing.T) {
	t.Parallel()
	p := newMCPProject(t)
	server := p.listen(rand.Text())
	for _, server.version = range []string{mcp2026, "2025-11-25"} {
		r := server.httpRequest(http.MethodPost, []byte(strings.Repeat(" ", 16<<20)+"1"))
		mcpEqual(t, "an oversized body", mcpStatus(t, http.DefaultClient, r), http.StatusRequestEntityTooLarge)
	}

	busy := server.open(server.version, object{})
	id := busy.request("tools/call", mcpRun("sh", "-c", "touch started; until [ -e done ]; do sleep 0.1; done"))
	mcpEqual(t, "started", soon(func() bool { return p.has("started") }), true)
	idle, recent := server.open(server.version, object{}), server.open(server.version, object{})
	for range 1024 - 2 {
		server.open(server.version, object{})
	}
	ping := func(c *mcpClient) int {
		return mcpStatus(t, http.DefaultClient, c.httpRequest(http.MethodPost, []byte(`{"jsonrpc":"2.0","id":"x","method":"ping"}`)))
	}
	mcpEqual(t, "the longest idle session is gone", soon(func() bool { return ping(idle) == http.StatusNotFound }), true)
	mcpEqual(t, "the next one", ping(recent), http.StatusOK)
	p.write("done", "")
	mcpEqual(t, "the busy one", busy.await(id).outcome(), "exited")
}
