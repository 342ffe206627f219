package process

/*
#include <stdio.h>

static int divert_stdio(int fd) {
	FILE *stream = fdopen(fd, "w");
	if (!stream)
		return -1;
	setlinebuf(stream);
	stdout = stderr = stream;
	return 0;
}
*/
import "C"

import (
	"bufio"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// divertStdio copies to out what C code prints: EAL and libfabric do not send everything through their logs.
// Descriptor 2 stays as it is, because Go reports a crash there when no goroutine runs any more.
func divertStdio(out io.Writer) (end func(), err error) {
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	if result, err := C.divert_stdio(C.int(sockets[1])); result < 0 {
		return nil, os.NewSyscallError("fdopen", err)
	}
	var copying sync.WaitGroup
	copying.Go(func() { copyLines(out, os.NewFile(uintptr(sockets[0]), "stdio")) })
	return func() {
		// Unlike a pipe, a socket can be ended while C still holds its descriptor.
		if unix.Shutdown(sockets[1], unix.SHUT_WR) == nil {
			copying.Wait()
		}
	}, nil
}

// copyLines writes a line at a time, so that none is mixed with a line of the log.
func copyLines(out io.Writer, in io.Reader) {
	for lines := bufio.NewReader(in); ; {
		line, err := lines.ReadBytes('\n')
		if err != nil {
			return
		}
		_, _ = out.Write(line) // there is nowhere else to say it
	}
}
