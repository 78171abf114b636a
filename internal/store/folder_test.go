package store

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/fleetplan/fleetplan/internal/ledger"
)

func savedFolder(t *testing.T) (*Folder, State) {
	t.Helper()
	state := State{Record: ledger.NewRecord(), Ledgers: map[string]*ledger.Ledger{"web/a": {Index: 2, Drained: true}}}
	state.Record.Members["web/a"] = ledger.Member{Index: 2}
	folder := NewFolder(t.TempDir(), "shop")
	if _, err := folder.Save(t.Context(), Update{Record: state.Record.Encode(), Ledgers: state.Ledgers}); err != nil {
		t.Fatal(err)
	}
	return folder, state
}

func overwrite(t *testing.T, folder *Folder, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(folder.dir, recordFile), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestWhatIsSavedIsLoaded(t *testing.T) {
	folder, want := savedFolder(t)
	got, err := folder.Load(t.Context())
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestADamagedFileIsNamedAndSetAside(t *testing.T) {
	folder, saved := savedFolder(t)
	overwrite(t, folder, `{"format":1,"ep`)
	state, err := folder.Load(t.Context())
	if err != nil || len(state.Damaged) != 1 || !strings.Contains(state.Damaged[0], recordFile) || len(state.Ledgers) != 1 {
		t.Fatalf("%+v, %v", state, err)
	}
	if _, err := folder.Save(t.Context(), Update{Record: saved.Record.Encode()}); err != nil {
		t.Fatal(err)
	}
	if aside, _ := filepath.Glob(filepath.Join(folder.dir, recordFile+".damaged-*")); len(aside) != 1 {
		t.Errorf("set aside: %v", aside)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	folder, _ := savedFolder(t)
	overwrite(t, folder, `{"format":2}`)
	if _, err := folder.Load(t.Context()); err == nil || !strings.Contains(err.Error(), "newer fleetplan") {
		t.Error(err)
	}
}
