package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/present/report"
)

// moreFormats is the annotation in which a command lists, with spaces between, the formats that it adds to -o.
const moreFormats = "formats"

func outputFormats(cmd *cobra.Command) words {
	return append(words{"text", "json", "yaml"}, strings.Fields(cmd.Annotations[moreFormats])...)
}

func (a *app) checkOutput(cmd *cobra.Command) error {
	formats, found := outputFormats(cmd), false
	if a.output, found = formats.find(a.output); found {
		return nil
	}
	err := fmt.Errorf("`%s` has no output format %q; it has %s", cmd.CommandPath(), a.output, strings.Join(formats, ", "))
	if cmd.Flags().Lookup("out") != nil {
		return fmt.Errorf("%w. To name the file to write, use --out", err)
	}
	return err
}

func (a *app) wantsText() bool { return a.output == "text" }

// print writes a result in the format that was asked for. text writes it for a person.
func (a *app) print(result any, text func()) error {
	if a.status.Done(); a.wantsText() {
		text()
		return nil
	}
	data, err := report.Marshal(result)
	if err != nil {
		return err
	}
	return a.printData(data)
}

func (a *app) printData(json io.Reader) error {
	if a.status.Done(); a.output == "yaml" {
		return report.YAML(a.stdout, json)
	}
	return report.JSON(a.stdout, json, true)
}

// relay prints the service's answer as data, however long it is.
func (a *app) relay(ctx context.Context, c *client.Client, path string) error {
	return a.relayCall(ctx, c, http.MethodGet, path, nil)
}

func (a *app) relayCall(ctx context.Context, c *client.Client, method, path string, request any) error {
	body, err := c.Open(ctx, method, path, request)
	if err != nil {
		return err
	}
	defer body.Close()
	return a.printData(body)
}

// printNow writes a result of a command that goes on running: as text, or as JSON on one line.
func (a *app) printNow(result any, text func()) error {
	if a.status.Done(); a.wantsText() {
		text()
		return a.out.Flush()
	}
	return report.WriteJSON(a.stdout, result, false)
}

// printCheck prints the outcome of a check, and ends the command with its exit status.
func (a *app) printCheck(result any, passed bool, text func()) error {
	return failUnless(passed, a.print(result, text))
}

// failUnless returns err, or else the exit status of a check.
func failUnless(passed bool, err error) error {
	if err == nil && !passed {
		return errCheckFailed
	}
	return err
}

// fail reports a failed check that has no result to print.
func (a *app) fail(err error) error {
	a.status.Note("FAILED: %v.", err)
	return errCheckFailed
}

// request is one call of the API.
type request struct {
	method, path string
	body         any
}

func get(route ...string) request { return request{http.MethodGet, client.Path(nil, route...), nil} }

func post(body any, route ...string) request {
	return request{http.MethodPost, client.Path(nil, route...), body}
}

// ask makes a call, and prints its answer in the format that was asked for. text writes it for a person. An answer that has
// a method Passed gives the exit status.
func ask[T any](ctx context.Context, a *app, s session, r request, text func(*report.Printer, T)) error {
	var answer T
	if err := s.Call(ctx, r.method, r.path, r.body, &answer); err != nil {
		return err
	}
	err := a.print(answer, func() { text(a.out, answer) })
	check, isCheck := any(answer).(interface{ Passed() bool })
	return failUnless(!isCheck || check.Passed(), err)
}

// forward returns the body of a command that is one call. The command's argument takes the place of {} in the route.
func forward[T any](a *app, method, route string, text func(*report.Printer, T)) func(*cobra.Command, []string) error {
	return a.connected(reads, func(ctx context.Context, s session, args []string) error {
		parts := strings.Split(route, "/")
		if i := slices.Index(parts, "{}"); i >= 0 {
			parts[i] = args[0]
		}
		return ask(ctx, a, s, request{method, client.Path(nil, parts...), nil}, text)
	})
}

// printVerbatim prints a result whose text is for a file, and holds nothing of a sender's.
func (a *app) printVerbatim(result any, text string) error {
	if !a.wantsText() {
		return a.print(result, nil)
	}
	a.status.Done()
	_, err := io.WriteString(a.stdout, text)
	return err
}

// openFile opens a file, or standard input for "-".
func (a *app) openFile(path string) (io.ReadCloser, error) {
	if path == "-" {
		return io.NopCloser(a.stdin), nil
	}
	return os.Open(path)
}

// fileName says in a message what [app.openFile] opened.
func fileName(path string) string {
	if path == "-" {
		return "standard input"
	}
	return path
}

func outFlag(cmd *cobra.Command, out *string) {
	cmd.Flags().StringVar(out, "out", "", "the `file` to write; - is standard output")
	cobra.CheckErr(cmd.MarkFlagRequired("out"))
}

// writeOut replaces a file only once all of its new content has come, so that no half of it is taken for evidence.
func (a *app) writeOut(path string, content io.Reader) (int64, error) {
	if path == "-" {
		return io.Copy(a.stdout, content)
	}
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() { // a pipe, a device or a link must stay one
		file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
		if err != nil {
			return 0, err
		}
		n, err := io.Copy(file, content)
		return n, errors.Join(err, file.Close())
	}
	var n int64
	err := datadir.WriteWith(path, func(file *os.File) (err error) {
		n, err = io.Copy(file, content)
		return err
	})
	if failed, ok := errors.AsType[*fs.PathError](err); ok { // which names a temporary file
		return 0, fmt.Errorf("writing %s: %w", path, failed.Err)
	}
	return n, err
}

// tracked returns a reader that shows its progress, and stops at an interrupt.
func (a *app) tracked(ctx context.Context, in io.Reader, verb string) io.Reader {
	done := 0
	return readerFunc(func(b []byte) (int, error) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		n, err := in.Read(b)
		if done += n; done>>20 != (done-n)>>20 {
			a.status.Progress("%s %s MiB", verb, report.Number(done>>20))
		}
		return n, err
	})
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(b []byte) (int, error) { return f(b) }
