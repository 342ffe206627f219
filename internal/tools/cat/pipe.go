package cat

import (
	"context"
	"io"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// pipeSize is the most that Linux gives without privilege. The usual 64 KiB would wake the player 130 times a picture.
	pipeSize = 1 << 20
	// playerStart is how long a player has to start.
	playerStart = 2 * time.Second
)

func widenPipe(out io.Writer) {
	if file, isFile := out.(*os.File); isFile {
		_, _ = unix.FcntlInt(file.Fd(), unix.F_SETPIPE_SZ, pipeSize) // it need not be a pipe
	}
}

// awaitPlayer waits until a pipe has been read, so that no grain is lost while the player loads.
func awaitPlayer(ctx context.Context, out io.Writer) {
	file, isFile := out.(*os.File)
	if !isFile {
		return
	}
	if info, err := file.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	for deadline := time.Now().Add(playerStart); ctx.Err() == nil && time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if unread, err := unix.IoctlGetInt(int(file.Fd()), unix.TIOCINQ); err != nil || unread == 0 {
			return
		}
	}
}

// offsetIn is where the next byte goes, or negative if out cannot seek.
func offsetIn(out io.Writer) int64 {
	if file, canSeek := out.(io.Seeker); canSeek {
		if offset, err := file.Seek(0, io.SeekCurrent); err == nil {
			return offset
		}
	}
	return -1
}

// rewrite gives a file the header with its true length.
func rewrite(out io.Writer, offset int64, header []byte) {
	if file, canSeek := out.(io.WriterAt); canSeek && offset >= 0 {
		_, _ = file.WriteAt(header, offset) // otherwise the first header stays, and players read to the end
	}
}
