package textfile

import "os"

// Locator returns the path from which a named file or folder is really read,
// such as a copy of it from a git commit. A nil one leaves names as they are.
type Locator func(name string) (string, error)

// Path returns where name is read from.
func (l Locator) Path(name string) (string, error) {
	if l == nil {
		return name, nil
	}
	return l(name)
}

// Open opens the file that stands for name.
func (l Locator) Open(name string) (*os.File, error) {
	path, err := l.Path(name)
	if err != nil {
		return nil, err
	}
	return os.Open(path)
}

// Read is the package's Read, of the file that stands for name.
func (l Locator) Read(name string) ([]byte, error) {
	file, err := l.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadFrom(name, file)
}
