package process

import (
	"cmp"
	"net"
	"slices"
	"sync"
)

// lobbySize leaves most of even a low limit on open files to the flows.
const lobbySize = 64

// Lobby bounds a server's connections. When it is full, the one that has waited longest is closed.
// To refuse the newest would let idle clients keep out a health probe or a reload.
type Lobby struct {
	// Size replaces lobbySize, if it is set.
	Size int

	lock    sync.Mutex
	waiting []net.Conn
}

// Enter puts a connection at the back, also if it is already waiting.
func (l *Lobby) Enter(connection net.Conn) {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.remove(connection)
	l.waiting = append(l.waiting, connection)
	if len(l.waiting) > cmp.Or(l.Size, lobbySize) {
		oldest := l.waiting[0]
		l.remove(oldest)
		oldest.Close()
	}
}

// Leave forgets a connection, and does not close it.
func (l *Lobby) Leave(connection net.Conn) {
	l.lock.Lock()
	defer l.lock.Unlock()
	l.remove(connection)
}

func (l *Lobby) remove(connection net.Conn) {
	l.waiting = slices.DeleteFunc(l.waiting, func(c net.Conn) bool { return c == connection })
}
