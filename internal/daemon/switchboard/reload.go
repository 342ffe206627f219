package switchboard

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/textfile"
)

// Start starts the host with a config, and with the stored connections in place of its sources.
func (b *Board) Start(c *config.Config) error {
	_, err := b.follow(c, func(c *config.Config) (ingest.Changes, error) { return ingest.Changes{}, b.host.Start(c) })
	return err
}

// Reload gives the host a new config in the same way. After an error, nothing has changed.
// Only the takes of flows that it changes wait for it.
func (b *Board) Reload(c *config.Config) (ingest.Changes, error) { return b.follow(c, b.host.Apply) }

func (b *Board) follow(c *config.Config, apply func(*config.Config) (ingest.Changes, error)) (ingest.Changes, error) {
	s, err := newSite(c, b.ports)
	if err != nil {
		return ingest.Changes{}, err
	}
	_, before := b.present()
	touched := s.touchedSince(before)
	release, err := b.turns.await(b.life, touched...)
	if err != nil {
		return ingest.Changes{}, errClosed
	}
	defer release()
	b.applying.Lock()
	defer b.applying.Unlock()

	_, before = b.present()
	stored := b.snapshot().Flows
	lines, fresh := s.restore(before, touched, stored)
	for _, l := range fresh {
		if err := b.host.SetWriting(l.name(), !l.record.Stopped); err != nil {
			return ingest.Changes{}, err
		}
	}
	b.mutex.Lock()
	b.offered = lines
	b.mutex.Unlock()
	changes, err := apply(s.hostConfig(lines))
	if err != nil {
		return changes, err
	}
	overruled, err := b.overrule(before, fresh)
	if err != nil {
		changes.Warnings = append(changes.Warnings, err.Error())
	}
	changes.AlsoChanged(overruled)
	b.adopt(s, lines, fresh)
	b.forgetOutdated(s, fresh, stored)
	changes.Warnings = append(changes.Warnings, b.announceRestored(before, fresh, stored)...)
	countAwaiting(&changes, s, before, lines, touched)
	return changes, nil
}

// touchedSince names the flows whose lines a new site may change.
func (s *site) touchedSince(before []*line) []string {
	var lines, touched []*line
	for _, f := range s.flows {
		l := s.asConfigured(f)
		lines = append(lines, l)
		if old := lineNamed(before, f.Name); old == nil || !reflect.DeepEqual(old.configured, f) || !reflect.DeepEqual(old.ports, l.ports) {
			touched = append(touched, l)
		}
	}
	names := namesOf(touched)
	for _, old := range before {
		if lineNamed(lines, old.name()) == nil || slices.Contains(names, old.name()) {
			touched = append(touched, old) // it may be leaving a group
		}
	}
	return namesOf(append(touched, followers(lines, touched)...))
}

// restore returns a line for each flow. Those that are touched are worked out afresh from the stored records.
func (s *site) restore(before []*line, touched []string, stored map[string]record) (lines, fresh []*line) {
	for _, f := range s.flows {
		l := lineNamed(before, f.Name)
		if slices.Contains(touched, f.Name) {
			l = s.asConfigured(f)
			fresh = append(fresh, l)
		}
		lines = append(lines, l)
	}
	for _, l := range dataLast(fresh) {
		*l = *s.restoreOne(l, stored[l.name()], lines)
	}
	return lines, fresh
}

// restoreOne falls back on the config's source. What is wrong with that is the host's to say.
func (s *site) restoreOne(l *line, r record, lines []*line) *line {
	r.Stopped = r.Stopped && s.config.NMOS != nil // only a controller could start it again
	plain := record{Stopped: r.Stopped}
	switch digest := fileDigest(l.configured); {
	case r.Connection == nil, digest != "" && digest != r.FileDigest:
		r = plain
	default:
		r.FileDigest = digest
	}
	restored, err := s.resolve(l, r, lines)
	if err == nil {
		return restored
	}
	if restored, _ = s.resolve(l, plain, lines); restored == nil {
		restored = l
	}
	restored.record = r
	if r.Connection != nil {
		restored.misfit = err
	}
	return restored
}

// overrule switches the flows that Apply has left with the source of a take, since their config said nothing new of it.
func (b *Board) overrule(before, fresh []*line) (switched []string, err error) {
	var switches []ingest.Switch
	for _, l := range fresh {
		old := lineNamed(before, l.name())
		if old == nil || !old.hasRing() || !l.hasRing() || b.host.HasFailed(l.name()) {
			continue
		}
		if sameLegs(old.ring.Flow, l.live) && !reflect.DeepEqual(old.live.Stream, old.ring.Stream) && !reflect.DeepEqual(old.live.Stream, l.live.Stream) {
			switches = append(switches, l.toSwitch())
		}
	}
	if len(switches) == 0 {
		return nil, nil
	}
	var errs []error
	for i, outcome := range b.host.Take(b.life, switches, 0) {
		if outcome.Err != nil {
			errs = append(errs, fmt.Errorf("flow %q still has its old source: %w", switches[i].Flow, outcome.Err))
			continue
		}
		switched = append(switched, switches[i].Flow)
	}
	err = errors.Join(errs...)
	if err != nil {
		b.log.Error("a flow was not switched; connect it again", zap.Error(err))
	}
	return switched, err
}

// adopt makes a site the board's. The lines that are not fresh may have had a take meanwhile.
func (b *Board) adopt(s *site, lines, fresh []*line) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	lines = overlay(lines, b.lines)
	for i, l := range lines {
		if next := lineNamed(fresh, l.name()); next != nil {
			lines[i] = b.revise(next)
		}
	}
	b.site = s
	b.show(lines)
}

// forgetOutdated drops the records of the flows that left the config, and the connections that a changed sdp file ended.
func (b *Board) forgetOutdated(s *site, fresh []*line, stored map[string]record) {
	records := map[string]record{}
	for name, r := range stored {
		l := lineNamed(fresh, name)
		switch {
		case !slices.Contains(s.order, name):
			b.log.Info("the flow is not in the config, so its stored connection is forgotten", zap.String("flow", textfile.Printable(name)))
			records[name] = record{}
		case l != nil && l.record != r:
			records[name] = l.record
		}
	}
	if len(records) > 0 {
		b.keep(records)
	}
}

// announceRestored logs what became of the stored connections, and returns the warnings.
func (b *Board) announceRestored(before, fresh []*line, stored map[string]record) (warnings []string) {
	for _, l := range fresh {
		old := lineNamed(before, l.name())
		log := b.log.With(zap.String("flow", l.name()))
		switch c := stored[l.name()].Connection; {
		case c == nil:
		case l.misfit != nil:
			warnings = append(warnings, l.explainMisfit())
		case l.record.Connection == nil:
			log.Info("the flow's sdp file has changed, so it wins over the stored connection", zap.String("new", l.source()))
		case old == nil || old.misfit != nil:
			log.Info("connection restored", zap.String("source", l.source()), zap.String("by", textfile.Printable(c.By)), zap.Time("made", c.Time))
		}
	}
	return warnings
}

func (l *line) explainMisfit() string {
	return fmt.Sprintf("The stored connection no longer fits the config, so the flow receives %s: %s. Connect or disconnect the flow, or undo the change.", l.source(), l.misfit)
}

// countAwaiting adds to the host's report the flows that it does not know, since they have no ring.
func countAwaiting(changes *ingest.Changes, s *site, before, lines []*line, touched []string) {
	for _, l := range lines {
		name := l.name()
		old := lineNamed(before, name)
		switch {
		case l.hasRing() && (old == nil || old.hasRing()) || slices.Contains(changes.Failed, name):
		case old == nil && !slices.Contains(changes.Removed, name):
			changes.Added = append(changes.Added, name)
		case !slices.Contains(touched, name):
			changes.Unchanged++
		default:
			isName := func(other string) bool { return other == name }
			changes.Added = slices.DeleteFunc(changes.Added, isName)
			changes.Removed = slices.DeleteFunc(changes.Removed, isName)
			changes.Changed = append(changes.Changed, name)
		}
	}
	for _, old := range before {
		if !old.hasRing() && !slices.Contains(s.order, old.name()) {
			changes.Removed = append(changes.Removed, old.name())
		}
	}
}
