// Package screen is the terminal of a job that has one. It draws the program's
// output, and gives what is then to be seen as filtered text.
package screen

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"github.com/toolhost/toolhost/host/internal/panics"
)

// The terminal's size, and its name in TERM.
const (
	Columns = 120
	Rows    = 40
	Type    = "xterm-256color"
)

const (
	// saveDelay lets a program finish drawing before the screen is saved.
	saveDelay = 30 * time.Millisecond
	// maxAnswers bounds the answers that a program has asked for and not read.
	maxAnswers = 16
)

// Options joins a screen to its job.
type Options struct {
	// Filter filters a finished text.
	Filter func(string) string
	// Save gets the screen's text soon after each change.
	Save func(text string)
	// Answer types the terminal's answer to a query, such as where the cursor is.
	Answer func(keys []byte)
}

// Screen is safe for concurrent use.
type Screen struct {
	Options
	answers chan []byte

	mu       sync.Mutex // guards all below
	emulator *vt.Emulator
	secrets  remains
	// cursorKeys says that the program wants the other form of the arrow keys.
	cursorKeys bool
	// saving is set while a save is due.
	saving *time.Timer
}

// New returns an empty screen, which has to be closed.
func New(options Options) *Screen {
	s := &Screen{Options: options, emulator: vt.NewEmulator(Columns, Rows), answers: make(chan []byte, maxAnswers)}
	s.secrets.filter = options.Filter
	s.emulator.SetScrollbackSize(1) // The job's stdout has the past.
	s.emulator.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { s.cursorKeys = s.cursorKeys || mode == ansi.ModeCursorKeys },
		DisableMode: func(mode ansi.Mode) { s.cursorKeys = s.cursorKeys && mode != ansi.ModeCursorKeys },
	})
	// The emulator takes a step for each count of these commands, however high that is.
	for _, command := range "bIZ" {
		s.emulator.RegisterCsiHandler(int(command), func(params ansi.Params) (ignored bool) {
			count, _, _ := params.Param(0, 1)
			return count > Columns*Rows
		})
	}
	go s.collectAnswers()
	go func() {
		for answer := range s.answers {
			s.Answer(answer)
		}
	}()
	return s
}

// collectAnswers never waits for the program, since the emulator waits for it.
func (s *Screen) collectAnswers() {
	defer close(s.answers)
	for {
		answer := make([]byte, 256)
		n, err := s.emulator.Read(answer)
		if err != nil {
			return
		}
		select {
		case s.answers <- answer[:n]:
		default:
		}
	}
}

// Filtered returns the writer for the program's output as the filter lets it through.
// Give output to the filter first, and then to Draw.
func (s *Screen) Filtered() io.Writer { return filteredWriter{s} }

type filteredWriter struct{ screen *Screen }

func (w filteredWriter) Write(text []byte) (int, error) {
	w.screen.mu.Lock()
	defer w.screen.mu.Unlock()
	w.screen.secrets.addFiltered(text)
	return len(text), nil
}

// Draw takes the program's output as it is.
func (s *Screen) Draw(raw []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for piece := range slices.Chunk(raw, lookBytes) {
		if s.secrets.needsLook(len(piece)) {
			s.secrets.look(s.emulator.String())
		}
		s.secrets.addRaw(piece)
		// No output may end the job's supervisor. At worst, a piece is not drawn.
		_ = panics.Catch("the terminal", func() error {
			_, err := s.emulator.Write(piece)
			return err
		})
	}
	if s.saving == nil {
		s.saving = time.AfterFunc(saveDelay, s.save)
	}
}

// Keys returns what a keyboard sends for text: a carriage return for each line's end,
// and the arrow keys in the form that the program has asked for.
func (s *Screen) Keys(text []byte) []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\r"))
	text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r"))
	if s.cursorKeys {
		for _, key := range "ABCDHF" {
			text = bytes.ReplaceAll(text, []byte("\x1b["+string(key)), []byte("\x1bO"+string(key)))
		}
	}
	return text
}

// Close saves the screen for the last time.
func (s *Screen) Close() {
	s.save()
	_ = s.emulator.Close()
}

func (s *Screen) save() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.saving != nil {
		s.saving.Stop()
		s.saving = nil
	}
	shown := strings.TrimRightFunc(s.emulator.String(), unicode.IsSpace)
	s.secrets.look(shown)
	s.Save(s.secrets.mask(s.Filter(shown)) + "\n" + s.marks() + "\n")
}

// marks says what the text cannot show: where the cursor is, and which rows are in
// reverse video, as the choice in a menu often is.
func (s *Screen) marks() string {
	cursor := s.emulator.CursorPosition()
	marks := fmt.Sprintf("cursor at row %d, column %d", cursor.Y+1, cursor.X+1)
	var rows []string
	for y := range Rows {
		for x := range Columns {
			if cell := s.emulator.CellAt(x, y); cell != nil && cell.Style.Attrs&uv.AttrReverse != 0 {
				rows = append(rows, strconv.Itoa(y+1))
				break
			}
		}
	}
	if len(rows) > 0 {
		marks += "; highlighted rows: " + strings.Join(rows, ", ")
	}
	return "[" + marks + "]"
}
