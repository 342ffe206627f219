package ingest

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/ingest/alarm"
	"github.com/ingestd/ingestd/internal/ingest/recorder"
	"github.com/ingestd/ingestd/internal/network/detect"
	"github.com/ingestd/ingestd/internal/status"
)

// A look is a short recording of headers, by which format_mismatch can say what a stream is.
const (
	lookDuration   = 300 * time.Millisecond
	lookSnapLength = 128
	lookBytes      = 32 << 20
	// lookPause is the least time between any two looks, and lookAgain that between two at one flow.
	lookPause = 3 * time.Second
	lookAgain = 30 * time.Second
)

// sight is what a look has shown of a flow.
type sight struct {
	sentence string
	at       time.Time // zero until the first look has ended
}

// looks has a sight for each flow whose format_mismatch stands. Its lock is taken under any other.
type looks struct {
	mutex  sync.Mutex
	sights map[string]*sight
	// cancel is set while a look is under way.
	cancel    context.CancelFunc
	running   sync.WaitGroup
	lastEnded time.Time
	ended     bool
}

// subjectOf changes with a flow's source, so that a sight of the old one is not told of the new.
func subjectOf(flow *status.Flow) string {
	subject := fmt.Sprintln(flow.Name, flow.Format)
	for _, leg := range flow.Legs {
		subject += fmt.Sprintln(leg.Port, leg.Group, leg.UDPPort, leg.Source)
	}
	return subject
}

// explainMismatches adds to each format_mismatch what the last look has shown, and starts a look if one is due. It never waits.
func (h *Host) explainMismatches(flows []status.Flow) {
	l := &h.looks
	l.mutex.Lock()
	defer l.mutex.Unlock()
	standing := map[string]*sight{}
	var due *status.Flow
	var oldest *sight
	for i := range flows {
		flow := &flows[i]
		if !alarm.HasMismatch(flow) {
			continue
		}
		subject := subjectOf(flow)
		seen := l.sights[subject]
		if seen == nil {
			seen = &sight{}
		}
		standing[subject] = seen
		alarm.AddSeeming(flow, seen.sentence)
		if time.Since(seen.at) >= lookAgain && (oldest == nil || seen.at.Before(oldest.at)) {
			due = flow
			oldest = seen
		}
	}
	l.sights = standing
	if due == nil || l.cancel != nil || l.ended || time.Since(l.lastEnded) < lookPause {
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	l.cancel = cancel
	flow := status.Flow{Name: due.Name, Format: due.Format, Legs: slices.Clone(due.Legs)}
	l.running.Go(func() { h.noteSight(flow.Name, oldest, h.lookAt(ctx, &flow)) })
}

func (h *Host) noteSight(name string, seen *sight, sentence string) {
	l := &h.looks
	l.mutex.Lock()
	defer l.mutex.Unlock()
	if sentence != "" && sentence != seen.sentence {
		h.log.Info(sentence, zap.String("flow", name))
	}
	l.cancel()
	l.cancel = nil
	l.lastEnded = time.Now()
	*seen = sight{sentence, l.lastEnded}
}

// lookAt gives an empty sentence if it sees nothing of use. The alarm then says only what the counters show.
func (h *Host) lookAt(ctx context.Context, flow *status.Flow) string {
	h.routing.Lock()
	polling := h.polling
	h.routing.Unlock()
	if !polling {
		return ""
	}
	var ports []string
	var streams []detect.Stream
	for _, leg := range flow.Legs {
		if !slices.Contains(ports, leg.Port) {
			ports = append(ports, leg.Port)
			streams = append(streams, h.streamsOf(ctx, flow.Name, leg.Port)...)
		}
	}
	return alarm.Seeming(flow, streams)
}

func (h *Host) streamsOf(ctx context.Context, flow, port string) []detect.Stream {
	request := recorder.Request{Port: port, Flows: []string{flow}, SnapLength: lookSnapLength, Duration: lookDuration, MaxBytes: lookBytes}
	recording, err := h.Record(ctx, request)
	if err != nil {
		return nil
	}
	defer recording.Close()
	detector := detect.Detector{FormatsOnly: true}
	for {
		packet, err := recording.Next()
		if err != nil {
			return detector.Streams()
		}
		detector.Add(packet.Data, packet.Time.UnixNano())
	}
}

// end waits for a look that is under way, and allows no more. The caller must hold none of the host's locks.
func (l *looks) end() {
	l.mutex.Lock()
	l.ended = true
	if l.cancel != nil {
		l.cancel()
	}
	l.mutex.Unlock()
	l.running.Wait()
}
