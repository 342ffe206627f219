package switchboard

import (
	"context"
	"slices"
	"sync"
)

// turns is a lock for each flow's name.
type turns struct {
	mutex sync.Mutex
	// held has a channel for each name that is locked. It is closed when that ends.
	held map[string]chan struct{}
}

// await locks all the names at once. While it waits it holds none, so it keeps no other flow waiting.
func (t *turns) await(ctx context.Context, names ...string) (release func(), err error) {
	for {
		release, busy := t.try(names)
		if busy == nil {
			return release, nil
		}
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (t *turns) try(names []string) (release func(), busy <-chan struct{}) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if at := slices.IndexFunc(names, func(name string) bool { return t.held[name] != nil }); at >= 0 {
		return nil, t.held[names[at]]
	}
	if t.held == nil {
		t.held = map[string]chan struct{}{}
	}
	ended := make(chan struct{})
	for _, name := range names {
		t.held[name] = ended
	}
	return func() {
		t.mutex.Lock()
		defer t.mutex.Unlock()
		for _, name := range names {
			delete(t.held, name)
		}
		close(ended)
	}, nil
}
