// Package live keeps a block of lines up to date at the foot of a terminal, while other lines scroll by above it.
//
// It never reads from the terminal and leaves no mode set between two writes, so that a kill has nothing to undo.
package live

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/mattn/go-runewidth"
	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/plumbline/plumbline/e2e/internal/text"
)

// Colour is a parameter of the terminal's graphic rendition.
type Colour string

// The colours are the terminal's own, and so suit its background.
const (
	Plain   Colour = ""
	Bold    Colour = "1"
	Faint   Colour = "2"
	Red     Colour = "31"
	Green   Colour = "32"
	Yellow  Colour = "33"
	Magenta Colour = "35"
	Cyan    Colour = "36"
)

const (
	eraseLine  = "\r\x1b[2K"
	eraseBelow = "\x1b[J"
	// Within a frame the cursor is hidden, and a line that the terminal finds wider than we do is clipped, not wrapped.
	beginBlock = "\x1b[?25l\x1b[?7l"
	endBlock   = "\x1b[?7h\x1b[?25h"
)

// Span is text in one colour. Whatever it holds is shown as text, on one line.
type Span struct {
	Colour Colour
	Text   string
}

// Line is spans side by side.
type Line []Span

// Screen is a terminal. It is not safe for concurrent use.
type Screen struct {
	out      *os.File
	coloured bool
}

// Open returns nil unless w is a terminal that can move its cursor, outside CI.
func Open(w io.Writer) *Screen {
	file, isFile := w.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) || os.Getenv("TERM") == "dumb" || os.Getenv("CI") != "" {
		return nil
	}
	return &Screen{out: file, coloured: os.Getenv("NO_COLOR") == ""}
}

// Draw prints the lines that are to stay, and replaces the block. A terminal too short for it keeps its last line.
//
// The cursor rests on an empty line above the block. A terminal that is resized wraps the block anew, and only
// from there can the next frame find its start without asking. What the user types lands there too.
func (s *Screen) Draw(lasting, block []Line) {
	columns, rows := s.size()
	block = shorten(block, rows-1)
	if s.inBackground() {
		// The screen is the shell's.
		block = nil
		if len(lasting) == 0 {
			return
		}
	}
	var frame strings.Builder
	for _, line := range lasting {
		// A long line wraps, into rows that the block had.
		frame.WriteString(eraseLine + s.render(line, -1) + eraseBelow + "\r\n")
	}
	frame.WriteString(eraseLine)
	if len(block) == 0 {
		frame.WriteString(eraseBelow)
	} else {
		frame.WriteString(beginBlock)
		for _, line := range block {
			frame.WriteString("\n" + eraseLine + s.render(line, columns-1))
		}
		fmt.Fprintf(&frame, "%s\r\x1b[%dA%s", eraseBelow, len(block), endBlock)
	}
	_, _ = s.out.WriteString(frame.String()) // a terminal that is gone must not end the run
}

func (s *Screen) size() (columns, rows int) {
	columns, rows, err := term.GetSize(int(s.out.Fd()))
	if err != nil || columns == 0 || rows == 0 {
		return 80, 24
	}
	return columns, rows
}

func (s *Screen) inBackground() bool {
	foreground, err := unix.IoctlGetInt(int(s.out.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground != 0 && foreground != unix.Getpgrp()
}

func shorten(block []Line, rows int) []Line {
	switch {
	case len(block) <= rows:
		return block
	case rows < 2:
		return block[len(block)-rows:]
	}
	more := Line{{Faint, fmt.Sprintf("  and %d more", len(block)-rows+1)}}
	return append(block[:rows-2:rows-2], more, block[len(block)-1])
}

var oneLine = strings.NewReplacer("\n", " ", "\t", " ", "\u2028", " ", "\u2029", " ")

// render cuts a line to a width in cells, unless that is negative.
func (s *Screen) render(line Line, width int) string {
	var out strings.Builder
	limited := width >= 0
	for _, span := range line {
		if limited && width <= 0 {
			break
		}
		shown := oneLine.Replace(text.Printable(span.Text))
		if limited {
			cells := runewidth.StringWidth(shown)
			shown, width = runewidth.Truncate(shown, width, "…"), width-cells
		}
		if s.coloured && span.Colour != Plain {
			shown = "\x1b[" + string(span.Colour) + "m" + shown + "\x1b[m"
		}
		out.WriteString(shown)
	}
	return out.String()
}
