package ingest

import (
	"context"

	"github.com/ingestd/ingestd/internal/ingest/recorder"
)

// recordings is what the host keeps of them. The routing lock guards it.
type recordings struct {
	count  int
	guests []*guest
}

// guest is a recording's wish for streams. It gets only what the flows leave.
type guest struct {
	port    *port
	request recorder.Request
	evict   context.CancelCauseFunc
}
