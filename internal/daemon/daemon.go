// Package daemon is the long-running service around a Host: its runtime
// directory, status file, reloads, log and reports to systemd.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	sd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"

	"github.com/ingestd/ingestd/config"
	"github.com/ingestd/ingestd/internal/daemon/switchboard"
	"github.com/ingestd/ingestd/internal/daemon/web"
	"github.com/ingestd/ingestd/internal/dpdk"
	"github.com/ingestd/ingestd/internal/engine/video/pixels"
	"github.com/ingestd/ingestd/internal/ingest"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/usage"
	"github.com/ingestd/ingestd/internal/version"
)

const (
	statusInterval = 250 * time.Millisecond
	// upkeepInterval is how often the daemon looks for files of its own that were removed.
	upkeepInterval = time.Second
)

// Options are the flags of a daemon.
type Options struct {
	ConfigPath string
	Kernel     *pixels.Kernel
	// KeepGoing starts without the flows that cannot be admitted.
	KeepGoing bool
}

type daemon struct {
	configPath string
	// started is the config of the start.
	started    *config.Config
	log        *zap.Logger
	host       *ingest.Host
	board      *switchboard.Board
	publisher  *status.Publisher
	node       *node
	journal    *journal
	web        *web.Server
	supervisor *supervisor
	replicator *replicator
	control    *controlSocket

	// publishing keeps a reload's status and the timer's in order, and guards what follows.
	publishing sync.Mutex
	lastReload *status.Reload
	// runtimeDirLost is why the runtime directory could not be made again.
	runtimeDirLost error
	// stopped is true once the last status is out.
	stopped bool
}

// Run receives the flows of a config file until ctx ends. They then stay in the domain.
func Run(ctx context.Context, options Options, log *zap.Logger) (err error) {
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	locks := newLockStore(log) // first, so that nothing that DPDK starts inherits them
	load := config.Load
	if options.KeepGoing {
		load = config.LoadPartly
	}
	c, err := load(options.ConfigPath)
	if err != nil {
		return usage.Wrong(err)
	}
	if err := status.CheckVacant(c.RuntimeDir); err != nil {
		return err
	}
	d := &daemon{
		configPath: options.ConfigPath, started: c, log: log,
		journal: newJournal(log), supervisor: newSupervisor(), replicator: newReplicator(log),
	}
	if err := checkReplication(c, func(string) bool { return options.KeepGoing }); err != nil {
		return err
	}
	d.warn(c)
	if d.node, err = listenForNMOS(c, options.KeepGoing, log); err != nil {
		return err
	}
	defer d.node.close()
	if d.web, err = web.Listen(c.Metrics, c.Web); err != nil {
		return err
	}
	d.host, err = ingest.Open(c, ingest.Options{Owner: c.RuntimeDir, Kernel: options.Kernel, Log: log, KeepGoing: options.KeepGoing, Locks: locks})
	if err != nil {
		return errors.Join(err, d.web.Close())
	}
	if d.publisher, err = status.Claim(c.RuntimeDir); err != nil {
		return errors.Join(err, d.host.Close(), d.web.Close())
	}
	d.board, err = switchboard.Open(c, replicatingHost{d.host, d.replicator}, log)
	// The runtime directory is given up last, so that a successor finds the flows, devices, addresses and state free.
	defer func() {
		err = errors.Join(err, d.board.Close(), d.replicator.close(), d.host.Close(), d.web.Close(), d.publisher.Close())
	}()
	if err != nil && !options.KeepGoing {
		return err
	} else if err != nil {
		log.Error("the flows start with the config's sources, and cannot be switched", zap.Error(err))
	}
	if _, err := d.node.identify(d.board); err != nil && !options.KeepGoing {
		return err
	}

	if d.control, err = listen(c.RuntimeDir); err != nil {
		return err
	}
	defer d.control.Close()
	if err := d.board.Start(c); err != nil {
		return err
	}
	d.node.start(d.board)
	d.publish()
	d.control.recordWith(d.host, log)
	d.control.switchWith(d.board, d.publish)
	if url := d.web.PageURL(); url != "" {
		log.Info("serving the page", zap.String("url", url))
	}
	log.Info("ready", zap.String("version", version.String()), zap.String("dpdk", dpdk.Version()), zap.String("kernel", options.Kernel.Name), zap.Int("flows", len(c.Flows)+len(c.Awaiting)))
	notify(sd.SdNotifyReady)
	return d.serve(ctx, hangups)
}

func (d *daemon) serve(ctx context.Context, hangups <-chan os.Signal) error {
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
	upkeep := time.NewTicker(upkeepInterval)
	for ctx.Err() == nil {
		select {
		case <-upkeep.C:
			d.host.Maintain()
			d.board.Maintain()
			d.node.start(d.board)
		case <-hangups:
			d.reload()
		case reply := <-d.control.reloads:
			reply <- d.reload()
		case <-ctx.Done():
		}
	}
	notify(sd.SdNotifyStopping)
	d.web.Stopping()
	d.log.Info("stopping; the flows stay in the domain")
	d.node.close() // first, so that no controller is told of flows that have stopped
	reporting.Wait()
	err := errors.Join(d.board.Close(), d.host.Stop())
	d.publish()
	d.publishing.Lock()
	defer d.publishing.Unlock()
	d.stopped = true
	return err
}

func (d *daemon) publish() {
	d.publishing.Lock()
	defer d.publishing.Unlock()
	if d.stopped {
		return
	}
	document := d.host.Status()
	document.PID = os.Getpid()
	d.board.Annotate(document)
	d.replicator.annotate(document)
	d.keepRuntimeDir()
	d.annotate(document)
	d.node.annotate(document)
	d.web.Publish(document)
	d.supervisor.report(document)
	var err error
	if d.runtimeDirLost == nil { // otherwise it may be another daemon's
		err = d.publisher.Publish(document)
	}
	d.journal.record(document, err, dpdk.Messages())
}

// keepRuntimeDir makes again what has been removed of the runtime directory.
func (d *daemon) keepRuntimeDir() {
	remade, err := d.control.restore(d.publisher)
	if remade {
		d.log.Warn("the runtime directory or a file in it was removed, and has been made again")
	}
	if err != nil && d.runtimeDirLost == nil {
		d.log.Error("the runtime directory was removed and cannot be made again; the flows go on", zap.Error(err))
	}
	d.runtimeDirLost = err
}

// annotate adds what the daemon knows and the host does not.
func (d *daemon) annotate(document *status.Document) {
	raise := func(code, format string, cause any) {
		document.Alarms = append(document.Alarms, status.Alarm{Code: code, Message: fmt.Sprintf(format, cause)})
	}
	document.LastReload = d.lastReload
	if d.lastReload != nil && !d.lastReload.OK {
		raise("reload_rejected", "The config on disk is not the one on air, because its reload was rejected: %s. Correct that, then reload.", d.lastReload.Error)
	}
	if d.runtimeDirLost != nil {
		raise("runtime_dir_lost", "The commands cannot reach the daemon, because its runtime directory was removed: %s.", d.runtimeDirLost)
	}
}
