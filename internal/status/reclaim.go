package status

import (
	"os"
	"path/filepath"
)

// Reclaim makes the runtime directory and its lock again if they have been removed, and reports whether it did.
// It fails while another daemon holds the directory. It may run beside Publish.
func (p *Publisher) Reclaim() (remade bool, err error) {
	held, err := p.lock.Stat()
	if err != nil {
		return false, err
	}
	named, err := os.Stat(filepath.Join(p.dir, lockFile))
	if err == nil && os.SameFile(held, named) {
		return false, nil
	}
	claimed, err := Claim(p.dir)
	if err != nil {
		return false, err
	}
	p.lock.Close()
	p.lock = claimed.lock
	return true, nil
}
