package inventory

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/textfile"
)

// Removed is what a flow was.
type Removed struct {
	Flow
	// Left has the files that it linked to, and that are not known to be its alone.
	Left []string `json:"left,omitempty"`
}

// RemoveAll deletes the flows of some names or ids, if ingestd made them and no writer holds them. It goes on past a refusal.
func RemoveAll(domain *grainpool.Domain, namesOrIDs []string) (all []Removed, err error) {
	var refusals []error
	for _, name := range namesOrIDs {
		if removed, err := remove(domain, name); err != nil {
			refusals = append(refusals, err)
		} else {
			all = append(all, removed)
		}
	}
	return all, errors.Join(refusals...)
}

func remove(domain *grainpool.Domain, nameOrID string) (Removed, error) {
	id, err := Find(domain, nameOrID)
	if err != nil {
		return Removed{}, err
	}
	removed := Removed{Flow: inspect(domain, id)}
	dir := domain.FlowDir(id)
	if info, err := os.Lstat(dir); err == nil && !info.IsDir() {
		return removed, fmt.Errorf("%s is a link and no folder of the domain, so it is left alone", dir)
	}
	if !removed.Ours {
		return removed, fmt.Errorf("the flow %q was not made by ingestd, so it is left alone: remove it with the program that made it", removed.Name)
	}
	removed.Left, err = discard(domain, id)
	switch {
	case errors.Is(err, grainpool.ErrInUse):
		return removed, fmt.Errorf("the flow %q has a writer, so it is left alone: stop that, or take the flow out of its config and reload", removed.Name)
	case errors.Is(err, os.ErrPermission):
		return removed, fmt.Errorf("cannot remove %s: %w; try as the user who made it", dir, textfile.Cause(err))
	}
	return removed, err
}

// discard follows no link, because a copy of a flow on hugetlbfs links to the files of the original.
// The sweep takes only those that were made for this domain, and that no flow or writer has.
func discard(domain *grainpool.Domain, id uuid.UUID) (left []string, err error) {
	lock, err := domain.Hold(id, nil) // no writer can come in from here on
	if err != nil {
		return nil, err
	}
	defer lock.Close()
	targets, err := cutLinks(filepath.Join(domain.FlowDir(id), "grains"))
	if err != nil {
		return nil, err
	}
	if err := domain.RemoveHeld(id, lock); err != nil {
		return nil, err
	}
	swept := map[string]bool{}
	for _, target := range targets {
		if dir := filepath.Dir(target); !swept[dir] {
			domain.SweepHugepages(dir)
			swept[dir] = true
		}
	}
	return slices.DeleteFunc(targets, func(path string) bool {
		_, err := os.Lstat(path)
		return err != nil
	}), nil
}

// cutLinks deletes the links at or under a path, and returns the absolute ones' targets.
func cutLinks(root string) (targets []string, err error) {
	err = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // audio has no grains
		}
		if err != nil || entry.Type() != fs.ModeSymlink {
			return err
		}
		if target, err := os.Readlink(path); err == nil && filepath.IsAbs(target) {
			targets = append(targets, target)
		}
		return os.Remove(path)
	})
	return targets, err
}
