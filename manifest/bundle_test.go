package manifest

import (
	"encoding/json"
	"testing"
)

// reopen stores a deployment's bundle as JSON, and opens that.
func reopen(t *testing.T, d *Deployment, source Source) *Deployment {
	t.Helper()
	opened, err := OpenBundle(stored(t, d), source)
	check(t, err)
	return opened
}

func stored(t *testing.T, d *Deployment) *Bundle {
	t.Helper()
	var b Bundle
	check(t, json.Unmarshal([]byte(asJSON(t, d.Bundle())), &b))
	return &b
}

func asJSON(t testing.TB, value any) string {
	t.Helper()
	text, err := json.Marshal(value)
	check(t, err)
	return string(text)
}

func sameRendering(t *testing.T, got, want *Deployment) {
	t.Helper()
	equal(t, "the revision", got.Revision, want.Revision)
	for _, reveal := range []bool{false, true} {
		gotJobs, wantJobs := firstJobs(t, got, reveal), firstJobs(t, want, reveal)
		equal(t, "the jobs", asJSON(t, gotJobs), asJSON(t, wantJobs))
		equal(t, "the digest", gotJobs[0].Digest, wantJobs[0].Digest)
	}
}
