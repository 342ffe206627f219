package daemon

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http/httputil"
	"time"

	"github.com/ingestd/ingestd/internal/ingest/recorder"
	"github.com/ingestd/ingestd/internal/usage"
)

// Capture has the daemon of a runtime directory record a port, and writes that to out as pcapng.
// The end of ctx is a clean end. If the daemon refuses, nothing is written.
func Capture(ctx context.Context, runtimeDir string, request recorder.Request, out io.Writer) (recorder.Summary, error) {
	if err := request.Check(); err != nil {
		return recorder.Summary{}, usage.Wrong(err)
	}
	body, err := json.Marshal(requestBody{Capture: request})
	if err != nil {
		return recorder.Summary{}, err
	}
	connection, err := dial(runtimeDir)
	if err != nil {
		return recorder.Summary{}, err
	}
	defer func() { _ = connection.Close() }()
	_ = connection.SetDeadline(time.Now().Add(request.Duration + daemonPatience))
	_, _ = io.WriteString(connection, captureRequest+string(body)) // a daemon that stops reading has still answered
	stop := context.AfterFunc(ctx, func() { _ = connection.CloseWrite() })
	defer stop()

	answer := bufio.NewReader(connection)
	var admission refusal
	switch {
	case readLine(answer, &admission) != nil:
		return recorder.Summary{}, noAnswer(runtimeDir)
	case admission.Error == errUnknownRequest.Error():
		return recorder.Summary{}, fmt.Errorf("the daemon in %s is of a release that cannot capture: restart it", runtimeDir)
	case admission.Error != "":
		return recorder.Summary{}, admission.err("")
	}
	return receiveCapture(answer, out)
}

func receiveCapture(answer *bufio.Reader, out io.Writer) (recorder.Summary, error) {
	var reply captureReply
	chunks := httputil.NewChunkedReader(answer)
	buffer := make([]byte, 256<<10)
	for {
		n, readErr := chunks.Read(buffer)
		if _, err := out.Write(buffer[:n]); err != nil {
			return reply.Summary, err
		}
		if errors.Is(readErr, io.EOF) && readLine(answer, &reply) == nil {
			return reply.Summary, reply.err("the capture was cut short: ")
		} else if readErr != nil {
			return reply.Summary, errors.New("the capture was cut short, perhaps inside a packet: the daemon has gone, or gave up waiting for this end to read")
		}
	}
}

// readLine decodes a line of JSON, and leaves what follows it unread.
func readLine(input *bufio.Reader, value any) error {
	line, err := input.ReadBytes('\n')
	if err != nil {
		return err
	}
	return json.Unmarshal(line, value)
}
