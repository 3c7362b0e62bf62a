// Package termtest gives a test a real pseudo-terminal, and shows what a person would see on it.
package termtest

import (
	"bufio"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"

	"github.com/creack/pty"
	"github.com/mattn/go-runewidth"
)

// Terminal knows only the sequences that plumbline means to send, and fails the test on any other.
type Terminal struct {
	// File is the end that a program writes to.
	File *os.File
	// Coloured says that some text had a colour.
	Coloured bool

	t             *testing.T
	master        *os.File
	received      chan string
	columns, rows int
	// lines are the scrollback, and then the screen. A wide character's second cell is 0.
	lines             [][]rune
	x, y              int
	hidden, unwrapped bool
}

// New opens a terminal, in an environment that does not turn the live display or its colours off.
func New(t *testing.T, columns, rows int) *Terminal {
	t.Helper()
	for name, value := range map[string]string{"TERM": "xterm", "CI": "", "NO_COLOR": ""} {
		t.Setenv(name, value)
	}
	master, file, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { file.Close(); master.Close() })
	term := &Terminal{File: file, t: t, master: master, received: make(chan string, 1), lines: [][]rune{nil}}
	term.Resize(columns, rows)
	go func() {
		defer close(term.received)
		for reader := bufio.NewReader(master); ; {
			output, err := reader.ReadString(0)
			if err != nil {
				return
			}
			term.received <- strings.TrimSuffix(output, "\x00")
		}
	}()
	return term
}

// Resize wraps the lines that no longer fit, as most terminals do.
func (term *Terminal) Resize(columns, rows int) {
	if err := pty.Setsize(term.master, &pty.Winsize{Cols: uint16(columns), Rows: uint16(rows)}); err != nil {
		term.t.Fatal(err)
	}
	term.columns, term.rows = columns, rows
	var wrapped [][]rune
	cursor := term.y
	for y, line := range term.lines {
		if y == cursor {
			term.y = len(wrapped)
		}
		for ; len(line) > columns; line = line[columns:] {
			wrapped = append(wrapped, slices.Clone(line[:columns]))
		}
		wrapped = append(wrapped, line)
	}
	term.lines = wrapped
}

var token = regexp.MustCompile(`(?s)\x1b\[([?\d]*)([A-Za-z])|.`)

// Lines returns the scrollback and the screen, once all that was written so far has arrived.
// It fails the test if the cursor is left hidden, or wrapping off.
func (term *Terminal) Lines() (lines []string) {
	term.t.Helper()
	if _, err := term.File.Write([]byte{0}); err != nil {
		term.t.Fatal(err)
	}
	for _, match := range token.FindAllStringSubmatch(<-term.received, -1) {
		if match[2] != "" {
			term.obey(match[1], match[2])
		} else {
			term.put([]rune(match[0])[0])
		}
	}
	if term.hidden || term.unwrapped {
		term.t.Error("the terminal is left with its cursor hidden, or without wrapping")
	}
	for _, line := range term.lines {
		lines = append(lines, strings.TrimRight(strings.ReplaceAll(string(line), "\x00", ""), " "))
	}
	return lines
}

func (term *Terminal) obey(parameter, command string) {
	switch sequence := parameter + command; {
	case sequence == "2K":
		term.lines[term.y] = nil
	case sequence == "J":
		term.lines = term.lines[:term.y+1]
		term.lines[term.y] = term.lines[term.y][:min(term.x, len(term.lines[term.y]))]
	case command == "A":
		count, _ := strconv.Atoi(parameter)
		term.y = max(term.y-max(count, 1), len(term.lines)-term.rows, 0)
	case command == "m":
		term.Coloured = true
	case sequence == "?25l", sequence == "?25h":
		term.hidden = command == "l"
	case sequence == "?7l", sequence == "?7h":
		term.unwrapped = command == "l"
	default:
		term.t.Errorf("the terminal got the sequence %q", sequence)
	}
}

func (term *Terminal) put(r rune) {
	switch width := runewidth.RuneWidth(r); {
	case r == '\r':
		term.x = 0
	case r == '\n':
		if term.y++; term.y == len(term.lines) {
			term.lines = append(term.lines, nil)
		}
	case unicode.IsControl(r):
		term.t.Errorf("the terminal got the control character %q", r)
	case width > 0:
		if term.x+width > term.columns {
			if term.unwrapped {
				term.t.Errorf("%q was clipped", r)
			}
			term.put('\r')
			term.put('\n')
		}
		line := term.lines[term.y]
		line = append(line, make([]rune, max(term.x+width-len(line), 0))...)
		line[term.x], term.lines[term.y] = r, line
		term.x += width
	}
}
