package textfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for name, data := range map[string]string{
		"UTF-8":             "a=é\nb\n",
		"BOM and CRLF":      "\ufeffa=é\r\nb\r\n",
		"CR":                "a=é\rb\r",
		"CRLF twice over":   "a=é\r\r\nb\r\r\n",
		"Latin-1":           "a=\xe9\nb\n",
		"Latin-1 after BOM": "\ufeffa=\xe9\nb\n",
		"C string":          "a=é\nb\n\x00",
		"DOS end of file":   "a=é\r\nb\r\n\x1a",
		"UTF-16LE":          "\xff\xfea\x00=\x00\xe9\x00\r\x00\n\x00b\x00\n\x00",
		"UTF-16BE":          "\xfe\xff\x00a\x00=\x00\xe9\x00\n\x00b\x00\n",
		"UTF-16LE, no BOM":  "a\x00=\x00\xe9\x00\n\x00b\x00\n\x00",
		"UTF-16BE, no BOM":  "\x00a\x00=\x00\xe9\x00\n\x00b\x00\n",
	} {
		if got := Decode([]byte(data)); got != "a=é\nb\n" {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestReadStopsAtTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if _, err := Read(path); !errors.Is(err, fs.ErrNotExist) || strings.Count(err.Error(), path) != 1 {
		t.Errorf("a missing file: %v", err)
	}
	for size, want := range map[int]error{MaxSize: nil, MaxSize + 1: ErrTooLarge} {
		if err := os.WriteFile(path, make([]byte, size), 0o644); err != nil {
			t.Fatal(err)
		}
		if data, err := Read(path); !errors.Is(err, want) || err == nil && len(data) != size {
			t.Errorf("%d bytes: got %d, %v", size, len(data), err)
		}
	}
}

func TestTextCannotActOnATerminal(t *testing.T) {
	if got := Printable("Régie\u200d 1 \x1b[2J\n\u009b\u202e'"); got != "Régie\u200d"+` 1 \x1b[2J\n\u009b\u202e'` {
		t.Errorf("Printable gives %q", got)
	}
	if got := Excerpt("\a" + strings.Repeat("é", 100)); got != `"\a`+strings.Repeat("é", 59)+`…"` {
		t.Errorf("Excerpt gives %q", got)
	}
}
