// Package web is the HTTP that the NMOS APIs share: routes, replies in JSON, and the guard before them.
package web

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/ingestd/ingestd/internal/usage"
)

// Error is a refusal, in the form that all NMOS APIs give.
type Error struct {
	Code    int     `json:"code"`
	Message string  `json:"error"`
	Debug   *string `json:"debug"`
}

func (e *Error) Error() string { return e.Message }

// Errorf makes a refusal with an HTTP status code.
func Errorf(code int, format string, args ...any) error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// AsError gives any error its code: 400 if it is the user's to correct, and else 500.
func AsError(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	if errors.As(err, new(*usage.Error)) {
		return &Error{Code: http.StatusBadRequest, Message: err.Error()}
	}
	return &Error{Code: http.StatusInternalServerError, Message: err.Error()}
}

// Reply is a body with a code other than 200.
type Reply struct {
	Code int
	Body any
}

// Body reads a request's body, if it has at most limit bytes.
func Body(request *http.Request, limit int64) ([]byte, error) {
	tooLarge := Errorf(http.StatusRequestEntityTooLarge, "the body is over the limit of %d KiB", limit>>10)
	if request.ContentLength > limit {
		return nil, tooLarge
	}
	body, err := io.ReadAll(io.LimitReader(request.Body, limit+1))
	if err != nil {
		return nil, Errorf(http.StatusBadRequest, "the body did not arrive whole: %v", err)
	}
	if int64(len(body)) > limit {
		return nil, tooLarge
	}
	return body, nil
}

func send(out http.ResponseWriter, body any) {
	code := http.StatusOK
	switch reply := body.(type) {
	case Reply:
		code = reply.Code
		body = reply.Body
	case *Error:
		code = reply.Code
	}
	if code == http.StatusForbidden || code == http.StatusRequestEntityTooLarge {
		out.Header().Set("Connection", "close") // or else the server would wait for the body before it replies
	}
	out.Header().Set("Content-Type", "application/json")
	out.Header().Set("X-Content-Type-Options", "nosniff")
	out.Header().Set("Cache-Control", "no-cache")
	out.WriteHeader(code)
	_ = json.NewEncoder(out).Encode(body) // it fails only if the client has gone
}
