package web

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"image/jpeg"
	"io"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

func request(method, url string) (*http.Response, []byte, error) {
	asked, err := http.NewRequest(method, url, nil)
	if err != nil {
		return nil, nil, err
	}
	answer, err := http.DefaultClient.Do(asked)
	if err != nil {
		return nil, nil, err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	return answer, body, err
}

func code(t *testing.T, method, url string) int {
	t.Helper()
	answer, _, err := request(method, url)
	testkit.Must(t, err)
	return answer.StatusCode
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func listen(t *testing.T, metricsAddress, pageAddress string) *Server {
	s, err := Listen(metricsAddress, pageAddress)
	testkit.Must(t, err)
	t.Cleanup(func() { testkit.Must(t, s.Close()) })
	return s
}

func TestEachAddressServesOnlyWhatItIsFor(t *testing.T) {
	metricsOnly, shared := freeAddress(t), freeAddress(t)
	apart := listen(t, metricsOnly, "127.0.0.1:0")
	if got := code(t, http.MethodGet, apart.PageURL()+"status.json"); got != http.StatusServiceUnavailable {
		t.Errorf("before the first status: %d", got)
	}
	apart.Publish(&status.Document{Version: "1.2.3"})
	listen(t, shared, shared).Publish(&status.Document{})
	for route, isPage := range map[string]bool{
		"": true, "main.js": true, "status.json": true, "live/view": true, "live/pictures": true, "live/levels": true,
		"metrics": false, "healthz": false, "readyz": false,
	} {
		for url, serves := range map[string]bool{"http://" + metricsOnly + "/": !isPage, apart.PageURL(): isPage, "http://" + shared + "/": true} {
			if got := code(t, http.MethodGet, url+route); (got == http.StatusOK) != serves {
				t.Errorf("%s%s gives %d", url, route, got)
			}
		}
		if got := code(t, http.MethodPost, "http://"+shared+"/"+route); got != http.StatusMethodNotAllowed {
			t.Errorf("a POST to /%s gives %d", route, got)
		}
	}
	answer, body, err := request(http.MethodGet, apart.PageURL()+"status.json")
	testkit.Must(t, err)
	var document status.Document
	testkit.Must(t, json.Unmarshal(body, &document))
	if document.Version != "1.2.3" || !strings.HasPrefix(answer.Header.Get("Content-Security-Policy"), "default-src 'none'") {
		t.Errorf("%v: %s", answer.Header, body)
	}
}

func TestAnAddressInUseIsRefusedAndLeavesNoOtherOpen(t *testing.T) {
	taken := listen(t, "", "127.0.0.1:0").pageAddress.String()
	free := freeAddress(t)
	if _, err := Listen(free, taken); err == nil || !strings.Contains(err.Error(), "cannot serve the page on "+taken+": bind: address already in use; set web") {
		t.Error(err)
	}
	listen(t, free, "")
}

func TestOnlyNamesOfThisHostAreAnswered(t *testing.T) {
	resolverFile := filepath.Join(t.TempDir(), "resolv.conf")
	testkit.Must(t, os.WriteFile(resolverFile, []byte("search Studio.example.com. .\n"), 0o644))
	g := newGuard("Wall.example.com:80", resolverFile, http.NotFoundHandler())
	hostname, err := os.Hostname()
	testkit.Must(t, err)
	for host, isKnown := range map[string]bool{
		"192.0.2.1:9464": true, "[2001:db8::1]:80": true, "localhost:1": true, "ingest7": true, "ingest7.local": true, "a.b.internal.": true,
		"INGEST1.studio.example.com:9464": true, "wall.example.com": true, hostname: true,
		hostname + ".example.com": false, "otherstudio.example.com": false, "other.example.com..": false,
		"other.example.com": false, "192.0.2.1.example.com": false, "localhost.example.com": false, "example.notlocal": false,
	} {
		asked := httptest.NewRequest(http.MethodGet, "/", nil)
		asked.Host = host
		answer := httptest.NewRecorder()
		g.ServeHTTP(answer, asked)
		if (answer.Code != http.StatusForbidden) != isKnown {
			t.Errorf("%s: %d %s", host, answer.Code, answer.Body)
		}
	}
}

// pictures asks as the page does, and returns the captions and each JPEG by its serial.
func pictures(url string, after uint64) (index captions, files map[string][]byte, err error) {
	answer, body, err := request(http.MethodGet, fmt.Sprint(url, "live/pictures?after=", after))
	if err != nil {
		return index, nil, err
	}
	_, parameters, _ := mime.ParseMediaType(answer.Header.Get("Content-Type"))
	form := multipart.NewReader(bytes.NewReader(body), parameters["boundary"])
	files = map[string][]byte{}
	for part, err := form.NextPart(); err == nil; part, err = form.NextPart() {
		files[part.FormName()], _ = io.ReadAll(part)
	}
	return index, files, json.Unmarshal(files["captions"], &index)
}

func TestAViewerGetsOnlyThePicturesThatItLacks(t *testing.T) {
	r := newRig(t, 1, 1920, 1080)
	var index captions
	var files map[string][]byte
	var err error
	testkit.Eventually(t, "a picture", func() bool {
		index, files, err = pictures(r.PageURL(), 0)
		testkit.Must(t, err)
		return len(index.Pictures) == 1
	})
	serial := index.Pictures[0].Serial
	size, err := jpeg.DecodeConfig(bytes.NewReader(files[fmt.Sprint(serial)]))
	if err != nil || size.Width != 960 || size.Height != 540 {
		t.Errorf("the picture is %+v: %v", size, err)
	}
	if index, files, err = pictures(r.PageURL(), serial); err != nil || len(index.Pictures) != 1 || files[fmt.Sprint(serial)] != nil {
		t.Errorf("asked again, it gives %+v and %d parts: %v", index, len(files), err)
	}
}

func TestIdleClientsDoNotKeepOutAViewer(t *testing.T) {
	s := listen(t, "", "127.0.0.1:0")
	var first net.Conn
	for i := range 200 {
		idle, err := net.Dial("tcp", s.pageAddress.String())
		testkit.Must(t, err)
		defer idle.Close()
		if i == 0 {
			first = idle
		}
	}
	if got := code(t, http.MethodGet, s.PageURL()); got != http.StatusOK {
		t.Errorf("the page gives %d", got)
	}
	testkit.Must(t, first.SetReadDeadline(time.Now().Add(5*time.Second)))
	if _, err := first.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the oldest idle client was not closed: %v", err)
	}
}
