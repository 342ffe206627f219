package ingest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ingestd/ingestd/internal/engine/rx"
	"github.com/ingestd/ingestd/internal/ingest/recorder"
	"github.com/ingestd/ingestd/internal/network/capture"
	"github.com/ingestd/ingestd/internal/network/kernelnic"
	"github.com/ingestd/ingestd/internal/test/testkit"
	"github.com/ingestd/ingestd/internal/tools/sender"
	"github.com/ingestd/ingestd/st2110/sdp"
)

func joinRequest(destinations ...string) recorder.Request {
	request := recorder.Request{Port: "red", Join: true, Duration: time.Hour}
	for _, destination := range destinations {
		request.Destinations = append(request.Destinations, netip.MustParseAddrPort(destination))
	}
	return request
}

func (h *testHost) record(ctx context.Context, request recorder.Request) *recorder.Recording {
	h.t.Helper()
	ctx, giveUp := context.WithTimeout(ctx, time.Minute) // so that one which should have ended fails its test
	h.t.Cleanup(giveUp)
	recording, err := h.Record(ctx, request)
	testkit.Must(h.t, err)
	h.t.Cleanup(recording.Close)
	return recording
}

func (h *testHost) expectGroups(want string) {
	h.t.Helper()
	p := h.ports[0]
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if got := fmt.Sprint(p.groups); got != want {
		h.t.Errorf("the port has joined %s, want %s", got, want)
	}
}

func TestARecordingHasOnlyBytesThatWereOnTheWire(t *testing.T) {
	var file strings.Builder
	recipe := sender.Recipe{Stream: testFlow(0, "1920x64p50").Stream, Pictures: 12, PacketSize: 1200, Start: time.Unix(1_800_000_000, 0)}
	_, err := sender.Generate(t.Context(), &file, recipe)
	testkit.Must(t, err)
	path := testkit.Write(t, t.TempDir(), "test.pcap", file.String())
	for _, zeroCopy := range []bool{false, true} {
		t.Run(fmt.Sprint("zero-copy ", zeroCopy), func(t *testing.T) {
			unpaced := Options{Wrap: func(_, _ int, queue rx.Queue) rx.Receive { return queue.Receive }}
			h := openHost(t, "net_pcap0,rx_pcap="+path, unpaced)
			flow := testFlow(0, "1920x64p50")
			flow.Payload = "raw"
			flow.ZeroCopy = zeroCopy
			h.apply(flow)
			testkit.Must(t, h.StartPorts())
			wasUnmanaged := h.permit.Err() == nil
			for h.Status().Flows[0].Grains.Complete < 2 { // by when the device is placing
				if h.Poll(0) == 0 {
					t.Fatalf("the capture has ended: %+v", h.Status().Flows[0])
				}
			}
			skipped := h.Status().Ports[0].Received
			ctx, stop := context.WithCancel(t.Context())
			recording := h.record(ctx, recorder.Request{Port: "red", Flows: []string{"cam0"}, Duration: time.Hour})
			polled := h.Poll(0) + h.Poll(0) + h.Poll(0)
			stop()

			wire, err := capture.Open(path)
			testkit.Must(t, err)
			defer wire.Close()
			for i := range int(skipped) + polled {
				frame, _, err := wire.Next()
				testkit.Must(t, err)
				if i < int(skipped) {
					continue
				}
				packet, err := recording.Next()
				testkit.Must(t, err)
				isKept := len(packet.Data) == len(frame) || zeroCopy && len(packet.Data) == len(frame)-1200
				if !isKept || !bytes.HasPrefix(frame, packet.Data) || packet.Length != len(frame) {
					t.Fatalf("frame %d of %d bytes was recorded as %d of %d, or with other bytes", i, len(frame), len(packet.Data), packet.Length)
				}
			}
			if s := recording.Summary(); s.Packets < rx.BurstSize || (s.HeadersOnly > 0) != zeroCopy {
				t.Errorf("%+v", s)
			}
			if wasUnmanaged {
				testkit.Must(t, h.permit.Err())
			}
		})
	}
}

func TestAJoinLeavesTheFlowsMembershipsAlone(t *testing.T) {
	h := openHost(t, "net_pcap0,tx_pcap=/dev/null", Options{})
	h.apply(testFlow(0, "64x16p50"))
	testkit.Must(t, h.StartPorts())
	first := h.record(t.Context(), joinRequest("233.252.0.1:5004", "233.252.0.1:6000", "233.252.0.3:5004"))
	second := h.record(t.Context(), joinRequest("233.252.0.3:5004"))
	h.expectGroups("map[233.252.0.1:[192.0.2.1] 233.252.0.3:[]]")
	h.apply(testFlow(1, "64x16p50"))
	h.expectGroups("map[233.252.0.1:[] 233.252.0.3:[192.0.2.1]]")
	h.apply()
	first.Close()
	h.expectGroups("map[233.252.0.3:[]]")
	second.Close()
	h.expectGroups("map[]")
}

func TestAJoinMakesWayForZeroCopy(t *testing.T) {
	h := openHost(t, "net_pcap0,tx_pcap=/dev/null", Options{})
	h.apply()
	testkit.Must(t, h.StartPorts())
	recording := h.record(t.Context(), joinRequest("233.252.0.9:5004"))
	placed := testFlow(0, "64x16p50")
	placed.Payload = "raw"
	placed.ZeroCopy = true
	h.apply(placed)
	h.expectGroups("map[233.252.0.1:[192.0.2.1]]")
	if _, err := recording.Next(); errors.Is(err, io.EOF) || !strings.Contains(err.Error(), "make way") {
		t.Errorf("the recording ends with %v", err)
	}
	if _, err := h.Record(t.Context(), joinRequest("233.252.0.9:5004")); err == nil || !strings.Contains(err.Error(), "zero-copy") {
		t.Errorf("another join gives %v", err)
	}
}

func TestAJoinKeepsToTheGroupLimit(t *testing.T) {
	p := &port{kernel: &kernelnic.Interface{Driver: "igbvf"}}
	p.options.Cores = 1
	flows := func(count int) feeds {
		all := feeds{}
		for i := range count {
			all[fmt.Sprint(i)] = feed{Leg: sdp.Leg{Destination: netip.AddrPortFrom(netip.AddrFrom4([4]byte{233, 252, 1, byte(i)}), 5004)}}
		}
		return all
	}
	var evicted error
	h := &Host{}
	h.recordings.guests = []*guest{{port: p, request: joinRequest("233.252.0.9:5004"), evict: func(cause error) { evicted = cause }}}
	limit := p.groupLimit()
	if got := h.withGuests(p, flows(limit-1)).groups(); len(got) != limit || evicted != nil {
		t.Errorf("with one place free: %v, %v", got, evicted)
	}
	want := flows(limit).groups()
	if got := h.withGuests(p, flows(limit)).groups(); !reflect.DeepEqual(got, want) || evicted == nil {
		t.Errorf("with none free: %v, %v", got, evicted)
	}
}

func TestAJoinThatOverfillsTheLinkIsEvicted(t *testing.T) {
	h := openHost(t, "net_null0", Options{})
	h.apply(testFlow(0, "1080p50"))
	testkit.Must(t, h.StartPorts())
	offered := uint64(0)
	guard := linkGuard{
		port: h.ports[0], recorded: joinRequest("233.252.0.9:5004").Destinations,
		offeredBytes:      func() uint64 { offered += 1 << 40; return offered },
		linkBitsPerSecond: func() float64 { return 10e9 },
	}
	if why := h.whyLinkIsFull(guard, 7e9); why != "" {
		t.Errorf("7 Gb/s do not fit: %s", why)
	}
	patience, giveUp := context.WithTimeout(t.Context(), 10*time.Second)
	defer giveUp()
	ctx, evict := context.WithCancelCause(patience)
	h.guardLink(ctx, guard, evict)
	if cause := context.Cause(ctx).Error(); !strings.Contains(cause, "the link has 10.0") {
		t.Error(cause)
	}
}

func TestRecordingsAreLimited(t *testing.T) {
	h := openHost(t, "net_pcap0,tx_pcap=/dev/null", Options{})
	h.apply(testFlow(0, "64x16p50"))
	testkit.Must(t, h.StartPorts())
	refuses := func(request recorder.Request, want string) {
		t.Helper()
		request.Duration = time.Hour
		if _, err := h.Record(t.Context(), request); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	refuses(recorder.Request{Port: "blue"}, "the ports are red")
	refuses(recorder.Request{Port: "red", Flows: []string{"cam9"}}, `no flow "cam9"`)
	var last *recorder.Recording
	for range maxRecordings {
		last = h.record(t.Context(), joinRequest())
	}
	refuses(recorder.Request{Port: "red"}, "the limit")
	last.Close()
	h.record(t.Context(), joinRequest())
}
