package daemon

import (
	"context"
	"encoding/json"
	"net"
	"net/http/httputil"
	"time"

	"go.uber.org/zap"

	"github.com/ingestd/ingestd/internal/ingest/recorder"
)

// The answer to a capture request is a line with a refusal. If that is empty, the file follows
// in HTTP's chunks, and then a captureReply. A client ends the capture by closing its side.
type captureReply struct {
	Summary recorder.Summary `json:"summary"`
	refusal
}

const (
	// drainPatience is how long a client has, once a recording has ended, to take the rest of it.
	drainPatience = 30 * time.Second
	// farewell is how long a daemon that stops waits for its captures' files to be whole.
	farewell = time.Second
)

func (s *controlSocket) capture(connection *net.UnixConn, request recorder.Request) {
	s.capturing.Add(1)
	defer s.capturing.Add(-1)
	ctx, end := context.WithCancelCause(context.Background())
	defer end(nil)
	_ = connection.SetReadDeadline(time.Time{})
	go func() {
		_, _ = connection.Read(make([]byte, 1)) // whatever the client does now ends the capture
		end(nil)
	}()

	recording, err := s.record(ctx, request)
	answers := json.NewEncoder(connection)
	_ = answers.Encode(refuse(err)) // a client that has gone ends the capture
	if err != nil {
		return
	}
	defer recording.Close()
	log := s.log.With(zap.String("port", request.Port), zap.String("by", peerOf(connection)))
	log.Info("capture started", zap.Strings("flows", request.Flows), zap.Stringers("destinations", request.Destinations), zap.Bool("join", request.Join))
	go func() {
		select {
		case <-s.closed:
			end(errStopping)
		case <-recording.Ended():
		}
		_ = connection.SetWriteDeadline(time.Now().Add(drainPatience))
	}()

	chunks := httputil.NewChunkedWriter(connection)
	err = recording.WritePcapng(chunks, request)
	recording.Close()
	summary := recording.Summary()
	log.Info("capture ended", zap.Uint64("packets", summary.Packets), zap.Uint64("dropped", summary.Dropped), zap.Error(err))
	_ = chunks.Close() // the client may have gone
	_ = answers.Encode(captureReply{summary, refuse(err)})
}

func (s *controlSocket) record(ctx context.Context, request recorder.Request) (*recorder.Recording, error) {
	if err := s.awaitReady(); err != nil {
		return nil, err
	}
	return s.host.Record(ctx, request)
}

func (s *controlSocket) awaitCaptures() {
	for deadline := time.Now().Add(farewell); s.capturing.Load() > 0 && time.Now().Before(deadline); {
		time.Sleep(5 * time.Millisecond)
	}
}
