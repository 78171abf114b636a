package textfile

import (
	"errors"
	"os"
	"path/filepath"
)

// WriteAtomic leaves either the old file or the whole new one, with mode 0600,
// whenever the machine stops. The folder must exist. A symlink at path is replaced.
func WriteAtomic(path string, data []byte) error { return WriteAtomicMode(path, data, 0o600) }

// WriteAtomicMode is WriteAtomic for a file that others read.
func WriteAtomicMode(path string, data []byte, mode os.FileMode) error {
	// Cleaning the path would drop a "..", which is wrong below a linked folder.
	parent, name := filepath.Split(path)
	folder, err := os.Open(parent + ".")
	if err != nil {
		return err
	}
	defer folder.Close()
	temp, err := os.CreateTemp(folder.Name(), "."+name+".*")
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	_, err = temp.Write(data)
	if err := errors.Join(err, widen(temp, mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	if err := os.Rename(temp.Name(), path); err != nil {
		return err
	}
	return folder.Sync()
}

// widen leaves a private file alone, since some file systems refuse any chmod.
func widen(temp *os.File, mode os.FileMode) error {
	if mode == 0o600 {
		return nil
	}
	return temp.Chmod(mode)
}
