package report

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/rivo/uniseg"
	"golang.org/x/term"

	"github.com/huoban-ledger/hbledger/projections"
)

// Printer writes text for a person. Its first write error comes from Flush.
type Printer struct {
	w *bufio.Writer
	// Width is that of the terminal, or a width that suits a log.
	Width int
	color bool
}

// NewPrinter returns a printer that uses colour if w is a terminal and NO_COLOR is not set.
func NewPrinter(w io.Writer) *Printer {
	p := &Printer{w: bufio.NewWriter(w), Width: 120}
	if width, ok := terminalWidth(w); ok {
		p.Width, p.color = max(width, 60), os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	}
	return p
}

func terminalWidth(w io.Writer) (int, bool) {
	file, ok := w.(*os.File)
	if !ok {
		return 0, false
	}
	width, _, err := term.GetSize(int(file.Fd()))
	return width, err == nil
}

// Line writes one line. All of it is made inert, so callers need not know which arguments came from senders.
func (p *Printer) Line(format string, args ...any) { p.styled(plain, fmt.Sprintf(format, args...)) }

// Heading writes a line that stands out.
func (p *Printer) Heading(format string, args ...any) { p.styled(bold, fmt.Sprintf(format, args...)) }

// Blank writes an empty line.
func (p *Printer) Blank() { p.Line("") }

// Wrapped writes a paragraph, broken at spaces, with every line indented.
func (p *Printer) Wrapped(indent int, format string, args ...any) {
	p.wrap(strings.Repeat(" ", indent), indent, fmt.Sprintf(format, args...))
}

// Table writes rows in aligned columns, and clips the last column to the width. A cell that is a severity is coloured.
func (p *Printer) Table(indent int, rows [][]string) {
	const widestColumn, narrowestLast = 72, 24
	var widths []int
	for _, row := range rows {
		for i, cell := range row[:len(row)-1] {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], width(Clip(cell, widestColumn)))
		}
	}
	for _, row := range rows {
		line, used := strings.Repeat(" ", indent), indent
		for i, cell := range row[:len(row)-1] {
			if cell = Clip(cell, widestColumn); widths[i] > 0 {
				line += p.paint(severityStyles[cell], cell) + strings.Repeat(" ", widths[i]-width(cell)+2)
				used += widths[i] + 2
			}
		}
		fmt.Fprintln(p.w, strings.TrimRight(line+Clip(row[len(row)-1], max(p.Width-used, narrowestLast)), " "))
	}
}

// Err returns the first write error, so that a long listing can stop when nobody reads it.
func (p *Printer) Err() error {
	_, err := p.w.Write(nil)
	return err
}

// Flush writes out what is buffered.
func (p *Printer) Flush() error { return p.w.Flush() }

// width is the number of a terminal's columns that text takes.
func width(text string) int { return uniseg.StringWidth(text) }

// style is an SGR parameter.
type style string

const (
	plain style = ""
	bold  style = "1"
)

var severityStyles = map[string]style{"critical": "1;31", "high": "31", "medium": "33", "low": "2"}

func (p *Printer) styled(s style, text string) { fmt.Fprintln(p.w, p.paint(s, Inert(text))) }

func (p *Printer) paint(s style, inert string) string {
	if !p.color || s == plain {
		return inert
	}
	return "\x1b[" + string(s) + "m" + inert + "\x1b[0m"
}

// Marked writes a line after a severity, and wraps it to where the text begins.
func (p *Printer) Marked(severity projections.Severity, format string, args ...any) {
	word := Inert(string(severity))
	p.wrap("  "+p.paint(severityStyles[word], word)+strings.Repeat(" ", max(rowIndent-2-width(word), 1)), rowIndent, fmt.Sprintf(format, args...))
}

// wrap writes text from the column indent on. first, which is inert already, fills the first line up to there.
func (p *Printer) wrap(first string, indent int, text string) {
	line, used := first, indent
	for word := range strings.FieldsSeq(Inert(text)) {
		if used > indent && used+width(word) >= p.Width {
			fmt.Fprintln(p.w, line)
			line, used = strings.Repeat(" ", indent), indent
		} else if used > indent {
			word = " " + word
		}
		line, used = line+word, used+width(word)
	}
	fmt.Fprintln(p.w, line)
}

// Titled writes a name that stands out, and after it more about it. That may hold a run's id, so it may overrun the line.
func (p *Printer) Titled(name, about string) {
	fmt.Fprintln(p.w, strings.TrimSpace(p.paint(bold, Clip(name, p.Width))+"  "+Clip(about, 4*p.Width)))
}
