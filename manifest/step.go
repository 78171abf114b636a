package manifest

// Path is the file or the link that a step manages. It is empty for other kinds of step.
func (s Step) Path() string {
	switch {
	case s.File != nil:
		return s.File.Dest
	case s.Artifact != nil:
		return s.Artifact.Link
	}
	return ""
}
