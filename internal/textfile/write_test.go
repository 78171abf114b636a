package textfile

import (
	"os"
	"testing"
)

func TestWriteAtomic(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, err := range []error{os.WriteFile("file", []byte("old"), 0o644), os.Link("file", "old"), os.Mkdir("folder", 0o700), WriteAtomic("file", []byte("new"))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	for name, want := range map[string]string{"file": "new", "old": "old"} {
		if data, err := os.ReadFile(name); string(data) != want {
			t.Errorf("%s holds %q (%v)", name, data, err)
		}
	}
	if info, err := os.Stat("file"); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}
	if WriteAtomic("folder", nil) == nil || WriteAtomic("absent/file", nil) == nil {
		t.Error("a write that cannot work gave no error")
	}
	if entries, _ := os.ReadDir("."); len(entries) != 3 {
		t.Errorf("a temporary file is left: %v", entries)
	}
}
