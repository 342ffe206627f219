package daemon

import (
	"fmt"
	"reflect"
	"slices"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/ingest/plan"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/textfile"
	"github.com/ingestd/ingestd/internal/usage"
)

func (d *daemon) reload() reloadReply {
	notify(sd.SdNotifyReloading, sd.SdNotifyMonotonicUsec())
	defer notify(sd.SdNotifyReady)
	changes, err := d.applyConfig()
	outcome := &status.Reload{Time: time.Now().UTC(), OK: err == nil}
	if err != nil {
		outcome.Error = err.Error()
	}
	d.publishing.Lock()
	d.lastReload = outcome
	d.publishing.Unlock()
	d.publish()
	if err != nil {
		d.log.Error("reload rejected; the old config stays", zap.Error(err))
		return reloadReply{refusal: refuse(err)}
	}
	d.log.Info("reloaded", zap.Strings("added", changes.Added), zap.Strings("removed", changes.Removed),
		zap.Strings("changed", changes.Changed), zap.Strings("failed", changes.Failed))
	return reloadReply{Changes: changes}
}

// applyConfig changes nothing if it fails. The host decides whether a flow with a bad SDP rejects the config.
func (d *daemon) applyConfig() (ingest.Changes, error) {
	c, err := config.LoadPartly(d.configPath)
	if err != nil {
		return ingest.Changes{}, usage.Wrong(err)
	}
	if err := d.checkNeedsNoRestart(c); err != nil {
		return ingest.Changes{}, err
	}
	if err := checkReplication(c, d.host.HasFailed); err != nil {
		return ingest.Changes{}, err
	}
	changes, err := d.board.Reload(c)
	if err != nil {
		return changes, err
	}
	changes.Warnings = append(changes.Warnings, d.warn(c)...)
	return changes, nil
}

// checkNeedsNoRestart covers the keys that the host knows nothing of.
func (d *daemon) checkNeedsNoRestart(c *config.Config) error {
	var key string
	switch {
	case c.StateDir != d.started.StateDir:
		key = "state_dir"
	case !reflect.DeepEqual(c.NMOS, d.started.NMOS):
		key = "nmos"
	default:
		return nil
	}
	return usage.Wrong(fmt.Errorf("a change of %s needs a restart: restart ingestd, or undo that change", key))
}

// checkReplication refuses a config with a flow that cannot be replicated. If that flow may fail, it is moved to c.Failed.
func checkReplication(c *config.Config, mayFail func(name string) bool) error {
	var sound []config.Flow
	failed := slices.Clone(c.Failed)
	position := 0
	for _, flow := range c.Flows {
		for slices.ContainsFunc(c.Failed, func(f config.FailedFlow) bool { return f.Position == position }) ||
			slices.ContainsFunc(c.Awaiting, func(f config.AwaitingFlow) bool { return f.Position == position }) {
			position++
		}
		var err error
		if mayFail(flow.Name) {
			err = checkTargets(&config.Config{Domain: c.Domain, Flows: []config.Flow{flow}})
		}
		if err == nil {
			sound = append(sound, flow)
		} else {
			failed = append(failed, config.FailedFlow{Name: flow.Name, ID: flow.FlowID(), Position: position, Err: err})
		}
		position++
	}
	slices.SortFunc(failed, func(a, b config.FailedFlow) int { return a.Position - b.Position })
	c.Flows = sound
	c.Failed = failed
	for _, awaiting := range c.Awaiting {
		sound = append(slices.Clip(sound), awaiting.Flow)
	}
	return checkTargets(&config.Config{Domain: c.Domain, Flows: sound})
}

// checkTargets leaves the daemon's replicator alone, which a take may be using.
func checkTargets(c *config.Config) error { return newReplicator(zap.NewNop()).check(c) }

// warn logs and returns what cannot work in a config that is well formed.
func (d *daemon) warn(c *config.Config) []string {
	warnings := plan.Warnings(c)
	for _, warning := range warnings {
		d.log.Warn(textfile.Printable(warning))
	}
	return warnings
}
