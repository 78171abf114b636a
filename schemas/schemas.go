// Package schemas holds the JSON Schemas of fleetplan's input files.
package schemas

func Manifest() []byte { return nil }
func Job() []byte { return nil }
