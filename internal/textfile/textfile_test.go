package textfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestReadLimitsAPipe(t *testing.T) {
	for size, wantErr := range map[int]bool{MaxSize: false, MaxSize + 1: true} {
		r, w, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		go func() {
			_, _ = w.Write(make([]byte, size))
			w.Close()
		}()
		name := fmt.Sprintf("/dev/fd/%d", r.Fd())
		data, err := Read(name)
		r.Close()
		if wantErr && fmt.Sprint(err) != name+": larger than the limit of 32 MiB for an input file" || !wantErr && len(data) != size {
			t.Errorf("%d bytes: read %d, %v", size, len(data), err)
		}
	}
}

func TestReadNamesWhatFailed(t *testing.T) {
	folder := t.TempDir()
	if _, err := Read(filepath.Join(folder, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gave %v", err)
	}
	if _, err := Read(folder); fmt.Sprint(err) != "read "+folder+": is a directory" {
		t.Errorf("a folder gave %v", err)
	}
}

func TestDecode(t *testing.T) {
	for data, want := range map[string]string{
		"":                             "",
		"a":                            "a",
		"\ufeffé\r\n":                  "é\n",
		"\xff\xfe\xe9\x00\r\x00\n\x00": "é\n",
		"\xfe\xff\x00\xe9\x00\r\x00\n": "é\n",
		"\xff\xfea\x00b":               "a\ufffd",
		"\xe9\r":                       "\xe9\r",
		"\ufeff\xe9":                   "\xe9",
	} {
		if got := string(Decode([]byte(data))); got != want {
			t.Errorf("Decode(%q) = %q, want %q", data, got, want)
		}
	}
}
