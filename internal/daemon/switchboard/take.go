package switchboard

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/ingest"
)

// lead is how long before its time a take holds its flows, and joins their new sources.
const lead = time.Second

// take is some requests, worked out against the lines as they were.
type take struct {
	site   *site
	before []*line
	// inPlace has the new lines that keep their ring or their lack of one, and anew those that Apply must admit.
	inPlace, anew []*line
	// followers are the flows of ancillary data that were not asked for, and follow a video's new rate.
	followers []*line
}

// Check says why a request would be refused. It changes nothing.
func (b *Board) Check(request Request) error {
	_, err := b.workOut([]Request{request})
	return err
}

// Take carries out some requests together, at a time on grainpool.Now's clock (0 for now). It returns once they are on air
// and stored. If one is refused, or ctx ends in time, nothing changes. by names who asks, for the log and the status.
func (b *Board) Take(ctx context.Context, by string, at int64, requests ...Request) error {
	_, err := b.switchFlows(ctx, by, at, requests)
	return err
}

func (b *Board) switchFlows(parent context.Context, by string, at int64, requests []Request) ([]Switch, error) {
	ctx, done, err := b.begin(parent)
	if err != nil {
		return nil, err
	}
	defer done()
	switches, err := b.switchAt(ctx, by, at, requests)
	if errors.Is(err, context.Canceled) && parent.Err() == nil {
		err = errClosed
	}
	return switches, err
}

func (b *Board) switchAt(ctx context.Context, by string, at int64, requests []Request) ([]Switch, error) {
	if err := ingest.SleepUntil(ctx, max(at, 0)-int64(lead)); err != nil || len(requests) == 0 {
		return nil, err
	}
	t, release, err := b.hold(ctx, requests)
	if err != nil {
		return nil, err
	}
	defer release()
	if err := b.rehearse(stamp(slices.Concat(t.inPlace, t.anew), by)); err != nil {
		return nil, err
	}
	var switches []Switch
	if len(t.anew) > 0 {
		if err := ingest.SleepUntil(ctx, at); err != nil {
			return nil, err
		}
		changes, err := b.admit(t)
		if err != nil {
			return nil, err
		}
		switches = b.settle(t, stamp(t.anew, by), changes.Reopen)
		switches[0].Warnings = append(switches[0].Warnings, b.announceFollowers(t)...)
		ctx = context.WithoutCancel(ctx) // a part of the take is on air
	}
	taken, err := b.cut(ctx, t, at)
	switches = append(switches, b.settle(t, stamp(taken, by), nil)...)
	for _, l := range t.anew {
		if l.record.Connection.Enabled && b.host.HasFailed(l.name()) {
			err = errors.Join(err, fmt.Errorf("flow %q has the connection, but could not be admitted: see its alarm in \"ingestd status\"", l.name()))
		}
	}
	return switches, err
}

// hold waits for the turn of each flow that some requests change, and works them out.
func (b *Board) hold(ctx context.Context, requests []Request) (t *take, release func(), err error) {
	var names []string
	for _, request := range requests {
		names = append(names, request.Flow)
	}
	for {
		if release, err = b.turns.await(ctx, names...); err != nil {
			return nil, nil, err
		}
		if t, err = b.workOut(requests); err != nil {
			release()
			return nil, nil, err
		}
		more := slices.DeleteFunc(namesOf(t.followers), func(name string) bool { return slices.Contains(names, name) })
		if len(more) == 0 {
			return t, release, nil
		}
		release()
		names = append(names, more...)
	}
}

// admit has the host make the new rings of a take. After an error, nothing has changed.
func (b *Board) admit(t *take) (ingest.Changes, error) {
	b.applying.Lock()
	defer b.applying.Unlock()
	s, lines := b.present() // a reload may have changed other flows
	fresh := slices.Concat(t.anew, t.followers)
	changes, err := b.host.Apply(s.hostConfig(overlay(lines, fresh)))
	if err != nil {
		return changes, err
	}
	_, _ = b.overrule(lines, fresh) // it has logged the error, and the rings cannot be taken back
	b.replace(fresh...)             // before the next config is made of the lines
	return changes, nil
}

// cut switches the flows that keep their rings, and returns the lines that are now on air.
func (b *Board) cut(ctx context.Context, t *take, at int64) (taken []*line, err error) {
	var ringed, ringless []*line
	var switches []ingest.Switch
	for _, l := range t.inPlace {
		if l.hasRing() {
			ringed = append(ringed, l)
			switches = append(switches, l.toSwitch())
		} else {
			ringless = append(ringless, l)
		}
	}
	if len(ringed) == 0 {
		if err := ingest.SleepUntil(ctx, at); err != nil {
			return nil, err
		}
		return ringless, nil
	}
	for i, outcome := range b.host.Take(ctx, switches, at) {
		if outcome.Err == nil {
			taken = append(taken, ringed[i])
		} else if !errors.Is(err, outcome.Err) {
			err = errors.Join(err, outcome.Err)
		}
	}
	if len(taken) > 0 {
		taken = append(taken, ringless...)
	}
	return taken, err
}

// stamp returns lines whose connections were made now.
func stamp(lines []*line, by string) (stamped []*line) {
	now := time.Now().UTC()
	for _, l := range lines {
		c := *l.record.Connection
		c.By = by
		c.Time = now
		next := *l
		next.record.Connection = &c
		stamped = append(stamped, &next)
	}
	return stamped
}

// settle stores, shows and logs lines that have gone on air.
func (b *Board) settle(t *take, lines []*line, reopen []string) (switches []Switch) {
	if len(lines) == 0 {
		return nil
	}
	b.replace(lines...)
	b.keep(recordsOf(lines))
	for _, l := range lines {
		switches = append(switches, b.announce(lineNamed(t.before, l.name()), l, slices.Contains(reopen, l.name())))
	}
	return switches
}

// announceFollowers logs the flows that a take gave another ring without being asked to, and returns that as warnings.
func (b *Board) announceFollowers(t *take) (warnings []string) {
	for _, l := range t.followers {
		if old := lineNamed(t.before, l.name()); old.hasRing() && l.hasRing() && old.ring.Spec.ID != l.ring.Spec.ID {
			warning := fmt.Sprintf("%s follows its video's rate, so it has a new ring, with the id %s: its readers must open that", l.name(), l.ring.Spec.ID)
			b.log.Warn(warning, zap.String("flow", l.name()))
			warnings = append(warnings, warning)
		}
	}
	return warnings
}
