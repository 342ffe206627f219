package nmos

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

const take = "{" + on + "," + now + "}"

func (r *rig) dialFrom(address string) net.Conn {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}
	connection, err := dialer.Dial("tcp", r.node.address().String())
	testkit.Must(r, err)
	r.Cleanup(func() { connection.Close() })
	testkit.Must(r, connection.SetDeadline(time.Now().Add(time.Minute)))
	return connection
}

// codeFor writes the bytes of a request, and reads the code of the reply.
func (r *rig) codeFor(connection net.Conn, request string) int {
	fmt.Fprint(connection, request)
	response, err := http.ReadResponse(bufio.NewReader(connection), nil)
	testkit.Must(r, err)
	return response.StatusCode
}

func TestOnlyAllowedHostsAndPagesWrite(t *testing.T) {
	r := newRig(t, plainNode)
	staged := receiver("cam") + "staged"
	before := r.everything()
	r.send(http.MethodPatch, staged, take, "Origin", "http://panel.example.net").refuses(http.StatusForbidden, "nmos.origins")
	r.send(http.MethodPost, connectionAPI+"bulk/receivers", "[]", "Origin", "null", "User-Agent", "Mozilla/5.0").is(http.StatusForbidden)
	for host, want := range map[string]int{"127.0.0.1:3212": http.StatusOK, "rebound.example.org": http.StatusForbidden} {
		request := "POST " + connectionAPI + "bulk/receivers HTTP/1.1\r\nHost: " + host + "\r\nOrigin: null\r\nContent-Length: 2\r\n\r\n[]"
		if code := r.codeFor(r.dialFrom("127.0.0.1"), request); code != want {
			t.Errorf("a program that asks %s with no real origin gets %d", host, code)
		}
	}
	r.client = clientFrom(t, "127.0.0.2")
	r.send(http.MethodPatch, staged, take, "X-Forwarded-For", "127.0.0.1").refuses(http.StatusForbidden, "127.0.0.2 may not")
	r.send(http.MethodPost, connectionAPI+"bulk/senders", "[]").is(http.StatusForbidden)
	if r.everything() != before || r.node.Status().Forbidden != 5 {
		t.Errorf("something changed, or the status is wrong: %+v", r.node.Status())
	}

	r = newRig(t, plainNode+", origins: ['http://panel.example.net']")
	for origin, shared := range map[string]string{"http://panel.example.net": "http://panel.example.net", "http://panel.example.net.example.org": ""} {
		if got := r.send(http.MethodOptions, staged, "", "Origin", origin).header.Get("Access-Control-Allow-Origin"); got != shared {
			t.Errorf("the page %s is told %q", origin, got)
		}
		if code := r.send(http.MethodPatch, staged, take, "Origin", origin).code; (code == http.StatusOK) != (shared != "") {
			t.Errorf("the page %s gets %d", origin, code)
		}
	}
}

func TestLargeRequestsAreRefusedUnread(t *testing.T) {
	r := newRig(t, plainNode)
	patch := "PATCH " + receiver("cam") + "staged HTTP/1.1\r\nHost: x\r\n"
	padded := take + strings.Repeat(" ", 128<<10)
	for request, want := range map[string]int{
		patch + "Content-Length: 131073\r\n\r\n":                                                          http.StatusRequestEntityTooLarge,
		patch + fmt.Sprintf("Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n", len(padded), padded):        http.StatusRequestEntityTooLarge,
		patch + "Cookie: " + strings.Repeat("a", 16<<10) + "\r\n\r\n":                                     http.StatusRequestHeaderFieldsTooLarge,
		"POST " + connectionAPI + "bulk/receivers HTTP/1.1\r\nHost: x\r\nContent-Length: 2097153\r\n\r\n": http.StatusRequestEntityTooLarge,
	} {
		connection := r.dialFrom("127.0.0.1")
		testkit.Must(t, connection.SetDeadline(time.Now().Add(9*time.Second))) // the server gives up on a body after 10 s
		if code := r.codeFor(connection, request); code != want {
			t.Errorf("%.120q got %d, not %d", request, code, want)
		}
	}
	r.send(http.MethodPost, connectionAPI+"bulk/receivers", "["+strings.Repeat("{},", 1024)+"{}]").refuses(http.StatusRequestEntityTooLarge, "1024")
	r.send(http.MethodPatch, receiver("cam")+"staged", strings.Repeat("[", 100_000)).is(http.StatusBadRequest)
	r.expectTakes()
}

func TestIdleClientsAreBoundedAndCannotPushOutAController(t *testing.T) {
	t.Parallel()
	r := newRig(t, plainNode)
	const request = "GET /x-nmos HTTP/1.1\r\nHost: x\r\n\r\n"
	controller := r.dialFrom("127.0.0.1")
	r.codeFor(controller, request)
	first := r.dialFrom("127.0.0.2")
	r.codeFor(first, request)
	var silent net.Conn
	for range 300 {
		silent = r.dialFrom("127.0.0.2")
	}
	for what, connection := range map[string]net.Conn{"the oldest idle": first, "a silent": silent} {
		if _, err := io.ReadAll(connection); err != nil {
			t.Errorf("%s connection was not closed: %v", what, err)
		}
	}
	if code := r.codeFor(controller, request); code != http.StatusOK {
		t.Errorf("the controller got %d", code)
	}
}

// writeCertificate makes one for 127.0.0.1 that is its own authority.
func writeCertificate(t *testing.T, dir string) (tls.Certificate, *x509.CertPool) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	testkit.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}, IsCA: true, BasicConstraintsValid: true}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	testkit.Must(t, err)
	secret, err := x509.MarshalPKCS8PrivateKey(key)
	testkit.Must(t, err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	testkit.Write(t, dir, "cert.pem", "\ufeff"+strings.ReplaceAll(string(text), "\n", "\r\n"))
	testkit.Write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: secret})))
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(text)
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}, pool
}

func TestTLS(t *testing.T) {
	dir := t.TempDir()
	pair, pool := writeCertificate(t, dir)
	untrusted, trusted := &registry{}, &registry{}
	for handler, certificates := range map[*registry][]tls.Certificate{untrusted: nil, trusted: {pair}} {
		server := httptest.NewUnstartedServer(handler)
		server.TLS = &tls.Config{Certificates: certificates}
		server.StartTLS()
		t.Cleanup(server.Close)
		handler.url = server.URL
	}
	r := newRig(t, fmt.Sprintf("allow: [127.0.0.1], registry: ['%s', '%s'], tls: {cert: %s/cert.pem, key: %[3]s/key.pem, ca: %[3]s/cert.pem}",
		untrusted.url, trusted.url, dir))
	r.client.Transport.(*http.Transport).TLSClientConfig = &tls.Config{RootCAs: pool}
	r.get(nodeAPI+"self").has("api endpoints 0 protocol", `"https"`)
	r.awaitState(status.NMOSRegistered, trusted)
	if code := r.codeFor(r.dialFrom("127.0.0.1"), "GET /x-nmos HTTP/1.1\r\nHost: x\r\n\r\n"); code != http.StatusBadRequest {
		t.Errorf("plain HTTP got %d", code)
	}
	old := tls.Client(r.dialFrom("127.0.0.1"), &tls.Config{RootCAs: pool, ServerName: "127.0.0.1", MinVersion: tls.VersionTLS10, MaxVersion: tls.VersionTLS11})
	if old.Handshake() == nil {
		t.Error("TLS 1.1 was accepted")
	}

	_, err := Listen(&config.NMOS{Listen: "127.0.0.1:0", TLS: &config.TLS{Cert: dir + "/cert.pem", Key: dir + "/cert.pem"}})
	if err == nil || !strings.Contains(err.Error(), "nmos.tls") {
		t.Errorf("a certificate in the place of its key gives %v", err)
	}
	if _, err := Listen(&config.NMOS{Listen: r.node.address().String()}); err == nil || !strings.Contains(err.Error(), "nmos.listen") {
		t.Errorf("an address in use gives %v", err)
	}
}

func TestRenewedCertificateIsServed(t *testing.T) {
	dir := t.TempDir()
	writeCertificate(t, dir)
	own := &certificate{files: config.TLS{Cert: dir + "/cert.pem", Key: dir + "/key.pem"}}
	own.renewal.Every = 1
	testkit.Must(t, own.load())
	renewed, _ := writeCertificate(t, dir)
	for _, when := range []string{"after the renewal", "with a broken key"} {
		if served, _ := own.get(nil); string(served.Certificate[0]) != string(renewed.Certificate[0]) {
			t.Errorf("another certificate is served %s", when)
		}
		testkit.Write(t, dir, "key.pem", "half")
	}
}
