package daemon

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/activation"
	"github.com/google/uuid"
	"go.uber.org/zap"
	"golang.org/x/sys/unix"
)

// lockPrefix and a flow's id name its lock in the store.
const lockPrefix = "flow-"

// lockStore is systemd's file descriptor store, as an ingest.LockStore. Outside a unit it does nothing.
type lockStore struct {
	log       *zap.Logger
	inherited map[uuid.UUID]*os.File
	// stored has the file that systemd holds for each flow.
	stored  map[uuid.UUID]os.FileInfo
	failing bool
}

func newLockStore(log *zap.Logger) *lockStore {
	s := &lockStore{log: log, inherited: map[uuid.UUID]*os.File{}, stored: map[uuid.UUID]os.FileInfo{}}
	for _, file := range activation.Files(true) {
		name, isLock := strings.CutPrefix(file.Name(), lockPrefix)
		id, idErr := uuid.Parse(name)
		info, statErr := file.Stat()
		if !isLock || idErr != nil || statErr != nil || s.inherited[id] != nil {
			file.Close()
			continue
		}
		s.inherited[id] = file
		s.stored[id] = info
	}
	return s
}

func (s *lockStore) Inherited() map[uuid.UUID]*os.File { return s.inherited }

func (s *lockStore) Keep(id uuid.UUID, lock *os.File) {
	info, err := lock.Stat()
	if err != nil || os.SameFile(info, s.stored[id]) {
		return
	}
	s.Drop(id)
	if s.send("FDSTORE=1\nFDPOLL=0\nFDNAME="+lockPrefix+id.String(), unix.UnixRights(int(lock.Fd()))) {
		s.stored[id] = info
	}
}

func (s *lockStore) Drop(id uuid.UUID) {
	if s.stored[id] != nil && s.send("FDSTOREREMOVE=1\nFDNAME="+lockPrefix+id.String(), nil) {
		delete(s.stored, id)
	}
}

// send reports whether systemd got a message. go-systemd cannot send one with a descriptor.
func (s *lockStore) send(message string, rights []byte) bool {
	address := os.Getenv("NOTIFY_SOCKET")
	if address == "" {
		return false
	}
	err := sendTo(address, message, rights, !s.failing)
	if err != nil && !s.failing {
		s.log.Warn("systemd does not take the flows' locks, so MXL's tools may delete the flows during a restart", zap.Error(err))
	}
	s.failing = err != nil
	return err == nil
}

// sendTo waits for a moment, if asked, while the receiver's queue is full.
func sendTo(address, message string, rights []byte, wait bool) error {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer func() { _ = unix.Close(socket) }() // the message has gone, or has not
	for deadline := time.Now().Add(time.Second); ; time.Sleep(time.Millisecond) {
		err := unix.Sendmsg(socket, []byte(message), rights, &unix.SockaddrUnix{Name: address}, 0)
		if !errors.Is(err, unix.EAGAIN) || !wait || time.Now().After(deadline) {
			return os.NewSyscallError("sendmsg", err)
		}
	}
}
