// Package daemon is the long-running service around a Host: its runtime
// directory, status file, reloads, log and reports to systemd.
package daemon

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/daemon/metrics"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/internal/version"
)

const statusInterval = 250 * time.Millisecond

type daemon struct {
	configPath string
	log        *zap.Logger
	host       *ingest.Host
	publisher  *status.Publisher
	journal    *journal
	metrics    *metrics.Server
	supervisor *supervisor
	replicator *replicator
	// publishing keeps a reload's status and the timer's in order.
	publishing sync.Mutex
}

// Run receives the flows of a config file until ctx ends. They then stay in the domain.
func Run(ctx context.Context, configPath string, kernel *pixels.Kernel, log *zap.Logger) (err error) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	c, err := config.Load(configPath)
	if err != nil {
		return usage.Wrong(err)
	}
	if err := status.CheckVacant(c.RuntimeDir); err != nil {
		return err
	}
	d := &daemon{configPath: configPath, log: log, journal: newJournal(log), supervisor: newSupervisor(), replicator: newReplicator(log)}
	if err := d.replicator.check(c); err != nil {
		return err
	}
	if d.metrics, err = metrics.Listen(c.Metrics); err != nil {
		return err
	}
	if d.host, err = ingest.Open(c, ingest.Options{Owner: c.RuntimeDir, Kernel: kernel, Log: log}); err != nil {
		return errors.Join(err, d.metrics.Close())
	}
	if d.publisher, err = status.Claim(c.RuntimeDir); err != nil {
		return errors.Join(err, d.host.Close(), d.metrics.Close())
	}
	// The runtime directory is given up last, so that a successor finds the flows, devices and metrics address free.
	defer func() {
		err = errors.Join(err, d.replicator.close(), d.host.Close(), d.metrics.Close(), d.publisher.Close())
	}()

	control, err := listen(c.RuntimeDir)
	if err != nil {
		return err
	}
	defer control.Close()
	if _, err := d.host.Apply(c); err != nil {
		return err
	}
	if err := d.host.Run(); err != nil {
		return errors.Join(err, d.host.Abandon())
	}
	d.replicator.apply(c)
	d.publish()
	log.Info("ready", zap.String("version", version.String()), zap.String("dpdk", dpdk.Version()), zap.String("kernel", kernel.Name), zap.Int("flows", len(c.Flows)))
	notify(sd.SdNotifyReady)
	return d.serve(ctx, control, hangups)
}

func (d *daemon) serve(ctx context.Context, control *controlSocket, hangups <-chan os.Signal) error {
	var reporting sync.WaitGroup
	reporting.Go(func() {
		for ticker := time.NewTicker(statusInterval); ctx.Err() == nil; {
			select {
			case <-ticker.C:
				d.publish()
			case <-ctx.Done():
			}
		}
	})
	for ctx.Err() == nil {
		select {
		case <-hangups:
			d.reload()
		case reply := <-control.reloads:
			reply <- d.reload()
		case <-ctx.Done():
		}
	}
	notify(sd.SdNotifyStopping)
	d.metrics.Stopping()
	d.log.Info("stopping; the flows stay in the domain")
	reporting.Wait()
	err := d.host.Stop()
	d.publish()
	return err
}

func (d *daemon) reload() reloadReply {
	notify(sd.SdNotifyReloading, sd.SdNotifyMonotonicUsec())
	defer notify(sd.SdNotifyReady)
	var changes ingest.Changes
	c, err := config.Load(d.configPath)
	if err = usage.Wrong(err); err == nil {
		err = d.replicator.check(c)
	}
	if err == nil {
		changes, err = d.host.Apply(c)
	}
	if err == nil {
		changes.AlsoChanged(d.replicator.apply(c))
	}
	d.publish()
	if err != nil {
		d.log.Error("reload rejected; the old config stays", zap.Error(err))
		return reloadReply{Error: err.Error(), WrongConfig: errors.As(err, new(*usage.Error))}
	}
	d.log.Info("reloaded", zap.Strings("added", changes.Added), zap.Strings("removed", changes.Removed), zap.Strings("changed", changes.Changed))
	return reloadReply{Changes: changes}
}

func (d *daemon) publish() {
	d.publishing.Lock()
	defer d.publishing.Unlock()
	document := d.host.Status()
	document.PID = os.Getpid()
	d.replicator.annotate(document)
	d.metrics.Publish(document)
	d.supervisor.report(document)
	d.journal.record(document, d.publisher.Publish(document), dpdk.Messages())
}
