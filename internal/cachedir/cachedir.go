// Package cachedir says where fleetplan keeps what it can fetch again.
package cachedir

import (
	"fmt"
	"os"
	"path/filepath"
)

// Path returns an absolute path below FLEETPLAN_CACHE, or else below the user's cache folder. It makes nothing.
func Path(below ...string) (string, error) {
	base := os.Getenv("FLEETPLAN_CACHE")
	if base == "" {
		user, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no cache folder: %w; set FLEETPLAN_CACHE", err)
		}
		base = filepath.Join(user, "fleetplan")
	}
	return filepath.Abs(filepath.Join(base, filepath.Join(below...)))
}
