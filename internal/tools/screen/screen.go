// Package screen shows a text that changes, on the whole of a terminal.
package screen

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/term"
)

const (
	// enter takes the alternate screen, hides the cursor and turns the terminal's own wrapping off. leave undoes it.
	enter, leave = "\x1b[?1049h\x1b[?25l\x1b[?7l", "\x1b[?7h\x1b[?25h\x1b[?1049l"

	home, clearLine, clearBelow = "\x1b[H", "\x1b[2K", "\x1b[J"
	up, down, interrupt         = "\x1b[A", "\x1b[B", "\x03"
)

// Show draws what write gives at each interval, wrapped, until q, Ctrl-C or the end of ctx.
func Show(ctx context.Context, interval time.Duration, write func(out io.Writer, width int)) error {
	keys := make(chan string)
	if cooked, err := term.MakeRaw(int(os.Stdin.Fd())); err == nil {
		defer func() { _ = term.Restore(int(os.Stdin.Fd()), cooked) }() // the terminal may have gone
		go readKeys(keys)
	}
	resized := make(chan os.Signal, 1)
	signal.Notify(resized, syscall.SIGWINCH)
	defer signal.Stop(resized)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	fmt.Print(enter)
	defer fmt.Print(leave)

	var text strings.Builder
	for first := 0; ; {
		width, height, err := term.GetSize(int(os.Stdout.Fd()))
		if err != nil {
			return fmt.Errorf("the terminal has gone: %w", err)
		}
		if text.Len() == 0 {
			write(&text, width)
		}
		var shown []string
		shown, first = window(Wrap(text.String(), width), first, height)
		last := len(shown) - 1
		shown[last] = clearBelow + shown[last] // after a full line, it would erase the last column
		fmt.Print(home, clearLine, strings.Join(shown, "\r\n"+clearLine))
		select {
		case <-ticker.C:
			text.Reset()
		case typed := <-keys:
			if strings.ContainsAny(typed, "qQ"+interrupt) {
				return nil
			}
			first += strings.Count(typed, down) + strings.Count(typed, "j") - strings.Count(typed, up) - strings.Count(typed, "k")
		case <-resized:
			text.Reset()
		case <-ctx.Done():
			return nil
		}
	}
}

func readKeys(keys chan<- string) {
	for buffer := make([]byte, 64); ; {
		n, err := os.Stdin.Read(buffer)
		if err != nil {
			return
		}
		keys <- string(buffer[:n])
	}
}

// window returns the lines that fit from first on, and where it really starts. A terminal that knows no height gets all.
func window(lines []string, first, height int) ([]string, int) {
	if height < 2 || len(lines) <= height {
		return lines, 0
	}
	first = max(0, min(first, len(lines)-height+1))
	end := first + height - 1
	return append(lines[first:end:end], fmt.Sprintf("lines %d to %d of %d; the arrow keys scroll", first+1, end, len(lines))), first
}
