package manifest

import (
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"github.com/fleetplan/fleetplan/ops"
)

// Portable returns the deployment as one manifest, with secrets as placeholders,
// that loads as the same revision from any folder. Its files are inside it;
// artifacts, key files and the programs that commands run stay where they were.
func (d *Deployment) Portable() ([]byte, error) {
	b := d.Bundle()
	if b == nil {
		return nil, errors.New("the deployment was not loaded from a manifest")
	}
	doc, err := b.parse()
	if err != nil {
		return nil, err
	}
	notes, err := b.notes()
	if err != nil {
		return nil, err
	}
	e := exporter{bundle: b, notes: notes, home: &folder{absolute: d.folder}, literals: map[span]string{}}
	e.walk(doc.Root, "", "")
	if releases := inlinedReleases(b.Releases); releases != nil {
		put(doc.Root, "releases", releases)
	}
	put(doc.Root, folderKey, e.path(d.folder))
	if len(e.declarations) > 0 {
		if ops.Field(doc.Root, "variables") == nil {
			put(doc.Root, "variables", &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"})
		}
		variables := ops.Field(doc.Root, "variables")
		variables.Content = append(variables.Content, e.declarations...)
	}
	text := ops.New("", doc.Root).YAML()
	if len(b.Files) == 0 {
		return text, nil
	}
	// The files go last, since they are long and seldom read.
	return slices.Concat(text, []byte("\n"), filesSection(b.Files)), nil
}

// exporter says in YAML what a bundle says in its notes.
type exporter struct {
	bundle *Bundle
	notes  notes
	home   *folder
	// literals names the variables that carry data, by their value and type.
	literals     map[span]string
	declarations []*yaml.Node
}

// shellKeys hold shell strings, which are never templates and take only plain variables.
var shellKeys = []string{"run", "unless", "validate", "drain", "enable", "members"}

// walk rewrites a tree. within is the key of dataKeys that holds it, if any does.
func (e *exporter) walk(n *yaml.Node, pointer, within string) {
	folders := yamlMap()
	for i, child := range n.Content {
		key := strconv.Itoa(i)
		if n.Kind == yaml.MappingNode {
			if i%2 == 0 {
				continue
			}
			key = n.Content[i-1].Value
		}
		at := pointer + "/" + pointerEscapes.Replace(key)
		note := e.notes[at]
		switch {
		case child.Kind == yaml.ScalarNode && within == "" && slices.Contains(shellKeys, key):
			e.protectShell(child, note)
		case child.Kind == yaml.ScalarNode:
			e.protect(child, note)
		case within == "" && dataKeys[key]:
			e.walk(child, at, key)
		default:
			e.walk(child, at, within)
		}
		if note.Folder != "" && !startsOnHost(n, at, key) {
			_, absolute := e.home.resolve(note.Folder)
			put(folders, key, e.path(absolute))
		}
	}
	if len(folders.Content) > 0 {
		put(n, folderKey, folders)
	}
}

// startsOnHost says that a value is a job's command that has no use for a folder on this machine.
func startsOnHost(parent *yaml.Node, pointer, key string) bool {
	runOn := ops.Field(parent, "run_on")
	return slices.Contains(shellKeys, key) && strings.Contains(pointer, "/jobs/") && (runOn == nil || runOn.Value != OnController)
}

// protect hands what variables gave back to variables, so that it is not taken for a template or a placeholder.
func (e *exporter) protect(n *yaml.Node, note note) {
	if note.Data {
		n.Value, n.Style = e.literal(n.Value, n.Tag), 0
		return
	}
	for _, s := range slices.Backward(note.Spans) {
		if !s.Secret {
			n.Value = n.Value[:s.Start] + e.literal(n.Value[s.Start:s.End], s.Tag) + n.Value[s.End:]
		}
	}
}

// protectShell is protect for a shell string, which needs it only where data looks like a placeholder.
func (e *exporter) protectShell(n *yaml.Node, note note) {
	if note.Data {
		n.Value = e.breakPlaceholders(n.Value)
		return
	}
	placeholders := ops.Placeholders(n.Value)
	note.Spans = slices.DeleteFunc(slices.Clone(note.Spans), func(s span) bool {
		return !slices.ContainsFunc(placeholders, func(p ops.Placeholder) bool { return p.Start < s.Start && s.End < p.End })
	})
	e.protect(n, note)
}

// breakPlaceholders puts an empty variable inside each ((name)) that is not one.
func (e *exporter) breakPlaceholders(text string) string {
	for _, p := range slices.Backward(ops.Placeholders(text)) {
		text = text[:p.Start+1] + e.literal("", "!!str") + text[p.Start+1:]
	}
	return text
}

func (e *exporter) path(name string) *yaml.Node { return yamlText(e.breakPlaceholders(name)) }

// literal returns a placeholder for a value, and declares its variable.
func (e *exporter) literal(value, tag string) string {
	key := span{Reference: value, Tag: tag}
	if e.literals[key] == "" {
		// Placeholders are filled in a default, too.
		value = e.breakPlaceholders(value)
		name := "literal_" + strconv.Itoa(len(e.literals)+1)
		for strings.Contains(e.bundle.Manifest, name) {
			name += "_"
		}
		declaration := yamlMap()
		put(declaration, "name", yamlText(name))
		put(declaration, "default", &yaml.Node{Kind: yaml.ScalarNode, Tag: tag, Value: value})
		e.literals[key], e.declarations = name, append(e.declarations, declaration)
	}
	return "((" + e.literals[key] + "))"
}

func inlinedReleases(releases []Release) *yaml.Node {
	if len(releases) == 0 {
		return nil
	}
	list := &yaml.Node{Kind: yaml.SequenceNode, Tag: "!!seq"}
	for _, r := range releases {
		entry := yamlMap()
		put(entry, "inlined", &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"})
		for key, value := range map[string]string{"name": r.Name, "version": r.Version, "commit": r.Commit} {
			if value != "" {
				put(entry, key, yamlText(value))
			}
		}
		list.Content = append(list.Content, entry)
	}
	return list
}

func filesSection(files map[string][]byte) []byte {
	entries := yamlMap()
	for _, name := range slices.Sorted(maps.Keys(files)) {
		content := yamlText(string(files[name]))
		if !survivesYAML(content) {
			content = yamlMap()
			put(content, "base64", yamlText(base64.StdEncoding.EncodeToString(files[name])))
		}
		put(entries, name, content)
	}
	section := yamlMap()
	put(section, filesKey, entries)
	return ops.New("", section).YAML()
}

func survivesYAML(text *yaml.Node) bool {
	if !utf8.ValidString(text.Value) || strings.Contains(text.Value, "\x00") {
		return false
	}
	probe := yamlMap()
	put(probe, filesKey, text)
	doc, err := ops.Parse("", ops.New("", probe).YAML())
	return err == nil && ops.Field(doc.Root, filesKey).Value == text.Value
}

func yamlMap() *yaml.Node { return &yaml.Node{Kind: yaml.MappingNode, Tag: "!!map"} }

func yamlText(value string) *yaml.Node {
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}
}

func put(mapping *yaml.Node, key string, value *yaml.Node) {
	mapping.Content = append(mapping.Content, yamlText(key), value)
}
