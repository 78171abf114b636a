package schemas

import (
	"encoding/json"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v5"
)

func TestSchemasStandAlone(t *testing.T) {
	for _, c := range []struct {
		schema    []byte
		good, bad string
	}{
		{Manifest(), `{"name": "a", "instance_groups": [{"name": "b", "hosts": "((hosts))", "x-note": 1}]}`, `{"name": "a", "instance_groups": [{"title": "b"}]}`},
		{Job(), `{"properties": {"a": {"type": "int"}}, "steps": [{"run": "a"}]}`, `{"steps": [{"rnu": "a"}]}`},
	} {
		schema, err := jsonschema.CompileString("fleetplan:///schema.json", string(c.schema))
		if err != nil {
			t.Fatal(err)
		}
		for text, valid := range map[string]bool{c.good: true, c.bad: false} {
			var value any
			if err := json.Unmarshal([]byte(text), &value); err != nil {
				t.Fatal(err)
			}
			if err := schema.Validate(value); (err == nil) != valid {
				t.Errorf("%s: %v", text, err)
			}
		}
	}
}

func TestEveryKeyIsDescribed(t *testing.T) {
	type definition struct {
		Properties map[string]struct{ Description string }
	}
	var schema struct {
		definition
		Definitions map[string]definition
	}
	if err := json.Unmarshal(Manifest(), &schema); err != nil {
		t.Fatal(err)
	}
	schema.Definitions["the manifest"] = schema.definition
	for name, d := range schema.Definitions {
		for key, property := range d.Properties {
			if property.Description == "" {
				t.Errorf("%s of %s has no description", key, name)
			}
		}
	}
}
