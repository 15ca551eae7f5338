package main

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
	"time"
)

func TestIngestFollowsAPipeThatStaysOpen(t *testing.T) {
	t.Parallel()
	data := t.TempDir()
	ingest := exec.CommandContext(t.Context(), "hbledger", "ingest", "-", "--data", data)
	var stderr bytes.Buffer
	ingest.Stderr = &stderr
	stdin, err := ingest.StdinPipe()
	if err == nil {
		err = ingest.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer time.AfterFunc(time.Minute, func() { _ = ingest.Process.Kill() }).Stop()

	// The second event arrives in two parts, with a pause between them.
	const event = `{"specversion":"1.0","id":"1","source":"s","type":"huoban.run.started","subject":%q}` + "\n"
	second := fmt.Sprintf(event, "second")
	for _, part := range []struct{ text, run string }{
		{fmt.Sprintf(event, "first") + second[:30], "local/first"}, {second[30:], "local/second"},
	} {
		if _, err := io.WriteString(stdin, part.text); err != nil {
			t.Fatal(err)
		}
		// No service runs, so `runs` answers only if `ingest` has let go of the directory.
		for began := time.Now(); ; time.Sleep(200 * time.Millisecond) {
			if runs, _ := exec.CommandContext(t.Context(), "hbledger", "runs", "--data", data).Output(); bytes.Contains(runs, []byte(part.run)) {
				break
			} else if time.Since(began) > time.Minute {
				t.Fatalf("%s did not arrive while the pipe was open", part.run)
			}
		}
	}

	if runtime.GOOS == "windows" {
		return
	}
	if err := ingest.Process.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	_ = ingest.Wait()
	if ingest.ProcessState.ExitCode() != exitCouldNotRun || !strings.Contains(stderr.String(), "interrupted") || strings.Contains(stderr.String(), "rejected") {
		t.Errorf("after an interrupt: %v, %s", ingest.ProcessState, &stderr)
	}
}
