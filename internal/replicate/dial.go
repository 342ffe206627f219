package replicate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ingestd/ingestd/internal/replicate/libfabric"
	"github.com/ingestd/ingestd/internal/textfile"
)

func checkFit(d *description, provider string, files *source) error {
	if d.Provider != provider {
		return mismatchError{fmt.Errorf("it uses the provider %s, and this sender %s: give both the same", textfile.Excerpt(d.Provider), provider)}
	}
	if err := files.checkFit(d); err != nil {
		return mismatchError{err}
	}
	return nil
}

// openLink returns a link that is up.
func openLink(ctx context.Context, ring *libfabric.Ring, route *libfabric.Route, d *description, format string) (*libfabric.Link, error) {
	link, err := ring.Dial(route, greeting(d.ID, format))
	if err != nil {
		return nil, unreachable(d, err)
	}
	if err := connect(ctx, link, d, format); err != nil {
		_ = link.Close() // why it failed is already known
		return nil, err
	}
	return link, nil
}

func unreachable(d *description, err error) error {
	return fmt.Errorf("cannot connect to %s: %w; the receiver is not running, or the description is stale", d.address(), err)
}

func connect(ctx context.Context, link *libfabric.Link, d *description, format string) error {
	for deadline := time.Now().Add(deadTime); ctx.Err() == nil; {
		up, err := link.Watch(lookInterval)
		if reason, refused := errors.AsType[libfabric.Rejection](err); refused {
			return explainRefusal(reason, format)
		}
		switch {
		case err != nil:
			return unreachable(d, err)
		case up:
			return nil
		case time.Now().After(deadline):
			return unreachable(d, fmt.Errorf("no answer in %s", deadTime))
		}
	}
	return ctx.Err()
}

// isMXL is true unless the receiver has said that it is ours.
func isMXL(d *description, link *libfabric.Link) bool {
	return !isOurs(link.Reply()) && d.Receiver != receiverMark
}
