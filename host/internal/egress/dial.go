package egress

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/toolhost/toolhost/governance"
	"github.com/toolhost/toolhost/internal/duplex"
)

const (
	dialTimeout = 30 * time.Second
	// maxProxyBytes bounds a proxy's answer to CONNECT.
	maxProxyBytes = 16 << 10
)

var errProxy = errors.New("the proxy in HTTPS_PROXY")

// dialer makes the connections outside.
type dialer struct {
	rules rules
	// proxyFor returns nil for an address that is dialled directly.
	proxyFor func(address string) (*url.URL, error)
}

// Variables returns those of this process that decide how connections go out: by
// which proxy, and who vouches for that. A job's supervisor needs them too.
func Variables() map[string]string {
	found := map[string]string{}
	for _, key := range []string{"HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		if value := os.Getenv(key); value != "" {
			found[key] = value
		}
	}
	return found
}

func proxyFromEnvironment(address string) (*url.URL, error) {
	settings := httpproxy.FromEnvironment()
	// Package httpproxy takes a setting that it cannot read for none.
	if proxy, _ := (&httpproxy.Config{HTTPSProxy: settings.HTTPSProxy}).ProxyFunc()(&url.URL{Scheme: "https", Host: "any.invalid"}); proxy == nil && settings.HTTPSProxy != "" {
		return nil, errors.New("its address cannot be read")
	}
	return settings.ProxyFunc()(&url.URL{Scheme: "https", Host: address})
}

// dial connects to an allowed target. Its error is a *problem if the rules refuse the address.
func (d dialer) dial(ctx context.Context, target governance.Host) (duplex.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	address := net.JoinHostPort(target.Name, strconv.Itoa(target.Port))
	if literal, err := netip.ParseAddr(target.Name); err == nil && literal.IsLoopback() {
		return d.dialLoopback(ctx, target, literal)
	}
	proxy, err := d.proxyFor(address)
	if err == nil && proxy == nil {
		return d.dialChecked(ctx, target, address)
	}
	var conn duplex.Conn
	if err == nil {
		conn, err = dialProxy(ctx, proxy, address)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %s", errProxy, err.Error())
	}
	return conn, nil
}

// dialLoopback tries both addresses of localhost. A program would try the second
// itself, but has already been told that the first has answered.
func (d dialer) dialLoopback(ctx context.Context, target governance.Host, first netip.Addr) (duplex.Conn, error) {
	at := func(a netip.Addr) string { return netip.AddrPortFrom(a, uint16(target.Port)).String() }
	conn, err := d.dialChecked(ctx, target, at(first))
	if i := slices.Index(loopbacks, first); err != nil && i >= 0 {
		if second, err := d.dialChecked(ctx, target, at(loopbacks[1-i])); err == nil {
			return second, nil
		}
	}
	return conn, err
}

// dialChecked checks each address just before it connects there, so no second lookup can change it.
func (d dialer) dialChecked(ctx context.Context, target governance.Host, address string) (duplex.Conn, error) {
	checked := net.Dialer{Control: func(_, resolved string, _ syscall.RawConn) error {
		at, err := netip.ParseAddrPort(resolved)
		if err != nil {
			return err
		}
		if refusal := d.rules.checkAddress(target, at.Addr()); refusal != nil {
			return refusal
		}
		return nil
	}}
	conn, err := checked.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

func dialProxy(ctx context.Context, proxy *url.URL, address string) (duplex.Conn, error) {
	var conn net.Conn
	var err error
	switch proxy.Scheme {
	case "http":
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "80")))
	case "https":
		conn, err = new(tls.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), "443")))
	default:
		err = errors.New("only http:// and https:// proxies work")
	}
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := askProxy(conn, proxy.User, address); err != nil {
		_ = conn.Close()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return conn.(duplex.Conn), nil
}

func askProxy(conn io.ReadWriter, user *url.Userinfo, address string) error {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	// One byte at a time, since what follows the answer is the server's.
	var answer []byte
	for next := []byte{0}; !bytes.HasSuffix(answer, []byte("\n\r\n")) && !bytes.HasSuffix(answer, []byte("\n\n")); answer = append(answer, next[0]) {
		if _, err := io.ReadFull(conn, next); err != nil || len(answer) == maxProxyBytes {
			return errors.New("it gave no whole answer to CONNECT")
		}
	}
	response, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(answer)), request)
	if err != nil {
		return errors.New("its answer to CONNECT is not HTTP")
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	return nil
}
