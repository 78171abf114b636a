package manifest

import (
	"strings"
	"testing"

	"github.com/fleetplan/fleetplan/internal/test/need"
)

func TestAnInventoryThatAnsibleReadsInPartIsRefused(t *testing.T) {
	need.Programs(t, "ansible-inventory")
	inFolder(t, `
name: shop
instance_groups: [{name: web, inventory: {run: ansible-inventory -i sources --list}}]
-- sources/a --
[web]
w1
-- sources/b --
[web]
w2 oops
`)
	t.Setenv("ANSIBLE_HOME", t.TempDir())
	if _, err := Load(here()); err == nil || !strings.Contains(err.Error(), "the inventory command failed") || !strings.Contains(err.Error(), "sources/b") {
		t.Errorf("got %v", err)
	}
}
