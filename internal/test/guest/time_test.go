//go:build vfio

package guest

import (
	_ "embed"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ingestd/ingestd/grainpool"
	"github.com/ingestd/ingestd/internal/status"
	"github.com/ingestd/ingestd/internal/test/testkit"
)

//go:embed unpack-chrony.sh
var chronyScript string

const (
	// clockTolerance allows for an emulator on a loaded host.
	clockTolerance = 50 * time.Millisecond
	year           = 365 * 24 * time.Hour
)

var cameraRate = grainpool.Rate{Num: 2, Den: 1}

// The grandmaster sends the host's UTC, and calls it TAI. So the guest's TAI must come to equal the host's UTC.
func TestTheClockFollowsPTPThroughVFIO(t *testing.T) {
	t.Parallel()
	outside := testkit.NewNamespace(t)
	g := Boot(t, Options{Outside: outside, QEMU: []string{"-rtc", "base=2020-01-01"}})
	outside.IP(t, "address", "add", "192.0.2.1/24", "dev", "red")
	outside.IP(t, "link", "set", "red", "up")
	testkit.StartPTP4L(t, outside, "127", "-i", "red", "--masterOnly", "1").ClaimTAI()
	startTimeDaemons(t, g)
	runAll(t, g, []scenario{{"not without the relay", withoutRelay}, {"with the relay", withRelay}})
}

// startTimeDaemons follows the manual, with the script and the configs that are shipped.
func startTimeDaemons(t *testing.T, g *Guest) {
	g.Put(t, filepath.Join(unpacked(t, "chrony", chronyScript), "usr/sbin/chronyd"), "chronyd")
	for _, file := range []string{"scripts/ingestd-tap", "deploy/examples/ptp4l.conf", "deploy/examples/chrony.conf"} {
		g.Put(t, filepath.Join(testkit.Root(), file), filepath.Base(file))
	}
	g.Run(t, `modprobe tun; chmod 666 /dev/net/tun; echo root:x:0:0::/:/bin/sh >/etc/passwd; cp /share/chronyd /bin/
		PATH=/usr/bin:/usr/sbin dash /share/ingestd-tap up ptp0 1000
		grep -vxF '[ptp1]' /share/ptp4l.conf >/etc/ptp4l.conf
		ptp4l -m -q -f /etc/ptp4l.conf --announceReceiptTimeout 10 --tx_timestamp_timeout 1000 >/tmp/ptp4l.log 2>&1 &
		chronyd -d -u root -f /share/chrony.conf >/tmp/chronyd.log 2>&1 &
		until grep -q 'timezone to obtain leap' /tmp/chronyd.log; do kill -0 $!; sleep 0.1; done`)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(g.Run(t, "tail -n 40 /tmp/ptp4l.log /tmp/chronyd.log"))
		}
	})
}

// startOnPTP runs the daemon with no capability, and a camera on the grandmaster's time.
func (p *plant) startOnPTP() (cam *flow, stopCamera func()) {
	p.settings = "ptp: {domain: 127, max_offset: " + clockTolerance.String() + "}"
	p.ports = on(p.Red)
	p.rows = 2
	p.rate = cameraRate
	cam = p.add("cam", 0, on(p.Red))
	cam.grains = 128
	p.start(p.asUser(512))
	stopped := make(chan struct{})
	var camera sync.WaitGroup
	camera.Go(func() {
		for {
			index := cameraRate.Index(time.Now().UnixNano()) + 1
			select {
			case <-stopped:
				return
			case <-time.After(time.Until(time.Unix(0, cameraRate.Time(index)))):
				_ = p.Red.write(cam.picture(0, index)...) // the pictures would be missed
			}
		}
	})
	stopCamera = sync.OnceFunc(func() { close(stopped); camera.Wait() })
	p.t.Cleanup(stopCamera)
	return cam, stopCamera
}

func has(alarms []status.Alarm, code string) bool {
	return slices.ContainsFunc(alarms, func(a status.Alarm) bool { return a.Code == code })
}

func withoutRelay(t *testing.T, p *plant) {
	p.startOnPTP()
	// PTP and the camera take 15 s to send these, which is twice what the relay needs.
	const frames = 400
	d := p.Await(t, "the alarms", func(d *status.Document) bool {
		return received(d) > frames && has(d.Alarms, status.AlarmPTPOffset) && has(d.Flows[0].Alarms, "clock_offset")
	})
	expect(t, "PTP's state", d.Ports[0].PTP.State, status.PTPOffset)
	expect(t, "the source of the indexes", d.Flows[0].Clock.Source, "host")
	expect(t, "the frames with no flow", d.Ports[0].Dropped["no_flow"], 0)
	least, most := p.clockError()
	watched := time.Duration(d.Ports[0].PTP.OffsetUS * 1e3)
	if most > -year || (watched-least).Abs() > time.Second {
		t.Errorf("the guest's clock is out by %v to %v, and the port says %v", least, most, watched)
	}
	if doctor := p.Try(t, runDoctor).Stdout; !strings.Contains(doctor, "behind PTP's time") {
		t.Errorf("the doctor says:\n%s", doctor)
	}
}

func withRelay(t *testing.T, p *plant) {
	p.portKeys = ", ptp_tap: ptp0"
	cam, stopCamera := p.startOnPTP()
	started := time.Now()
	p.Await(t, "the clock to be set", func(d *status.Document) bool { return d.Ports[0].PTP.State == status.PTPLocked })
	t.Log("the clock was set after", time.Since(started).Round(time.Second))
	testkit.Eventually(t, "the clock to be near the grandmaster's", func() bool {
		least, most := p.clockError()
		t.Logf("the guest's clock is out by %v to %v", least, most)
		return least > -clockTolerance && most < clockTolerance
	})
	onTime := func(d *status.Document) bool {
		return len(d.Alarms) == 0 && !has(d.Flows[0].Alarms, "clock_offset") && d.Flows[0].Clock.Source == "rtp"
	}
	before := p.Await(t, "indexes to follow RTP", onTime).Flows[0]
	after := p.Await(t, "more pictures", func(d *status.Document) bool {
		return onTime(d) && d.Flows[0].Grains.Complete >= before.Grains.Complete+4
	}).Flows[0]
	stopCamera()

	// A picture's pattern tells its index.
	var indexes []uint64
	for index := before.Ring.Head + 1; index <= after.Ring.Head; index++ {
		indexes = append(indexes, index)
	}
	if results := p.compare(p.copyOut(), cam, indexes...); !slices.Contains(results, nil) || slices.Contains(results, errWrongBytes) {
		t.Errorf("the pictures are not at their indexes: %v", results)
	}
}

// tellTAI answers each line on the serial port with CLOCK_TAI in nanoseconds, until the line is empty.
const tellTAI = `exec /usr/bin/perl -e 'open my $port, "+<", "/dev/ttyS1"; my $time = "\0" x 16;
	do { syscall 228, 11, $time; syswrite $port, sprintf "%d%09d\n", unpack "qq", $time } while sysread($port, $_, 1) && $_ ne "\n"'`

// clockError bounds the guest's TAI less the grandmaster's time, by reading it between two readings of that.
func (p *plant) clockError() (least, most time.Duration) {
	p.t.Helper()
	ask := func(text string) time.Time {
		_, err := fmt.Fprint(p.shell, text)
		testkit.Must(p.t, err)
		return time.Unix(0, int64(p.answer(p.t)))
	}
	testkit.Write(p.t, p.Share, "job", tellTAI+"\n")
	ask("\n")
	least, most = math.MinInt64, math.MaxInt64
	for range 40 {
		asked := time.Now()
		guest := ask("?")
		least = max(least, time.Until(guest))
		most = min(most, guest.Sub(asked))
	}
	ask("\n")
	return least, most
}
