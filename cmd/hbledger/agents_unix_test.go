//go:build unix

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/datadir"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/hookspool"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/service"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/servicetest"
	"github.com/huoban-ledger/hbledger/events"
	"github.com/huoban-ledger/hbledger/internal/ledgertest"
)

// BenchmarkHook reports what the hooks before and after a call add to the binary's bare start, which it times in turn.
func BenchmarkHook(b *testing.B) {
	for _, state := range []string{"down", "up", "server-down", "server-up", "enforce-down", "enforce-server-up", "enforce-server-down", "long-server-up"} {
		b.Run(state, func(b *testing.B) {
			data, token, args := b.TempDir(), "", []string{"hook"}
			ledgertest.Must(b, hookspool.Local(datadir.Dir(data)).Create())
			running := servicetest.Start(b, service.Options{Dir: datadir.Dir(data)})
			if strings.Contains(state, "server") {
				token, args = running.Token(events.Sender{Name: "laptop", Role: events.Runtime}), append(args, "--server", running.URL)
			}
			if strings.HasPrefix(state, "long") {
				var calls strings.Builder
				for i := range 200_000 {
					calls.WriteString(claudeLines("s", fmt.Sprint("earlier-", i), "Bash", fields{"command": "make"}, ""))
				}
				ledgertest.Must(b, process(data, token, calls.String(), "ingest", "-", "--server", running.URL).Run())
			}
			if strings.HasPrefix(state, "enforce") {
				rules, err := process(data, "", "", "rules", "coding").Output()
				ledgertest.Must(b, err)
				running.Apply(string(rules))
				args = append(args, "--enforce", "--wait", "5m")
			}
			if state == "enforce-server-down" { // which needs cached rules
				ledgertest.Must(b, silently(process(data, token, hookInput("PreToolUse", "s", "first", "Bash", fields{"command": "ls"}, ""), args...)))
			}
			if strings.HasSuffix(state, "down") {
				running.Stop()
			}
			added, addedCPU := map[string]time.Duration{}, time.Duration(0)
			cpu := func(cmd *exec.Cmd) time.Duration { return cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime() }
			for i := 0; b.Loop(); i++ {
				for _, event := range []string{"PreToolUse", "PostToolUse"} {
					input := hookInput(event, "s", fmt.Sprint(i), "Bash", fields{"command": "cd src && TOKEN=x go test ./... | tee /tmp/log"}, "ok")
					version, hook, start := process(data, "", "", "version"), process(data, token, input, args...), time.Now()
					ledgertest.Must(b, version.Run())
					bare := time.Since(start)
					ledgertest.Must(b, silently(hook))
					if added[event] += time.Since(start) - 2*bare; event == "PreToolUse" {
						addedCPU += cpu(hook) - cpu(version)
					}
				}
			}
			b.ReportMetric(added["PreToolUse"].Seconds()*1000/float64(b.N), "before-ms/op")
			b.ReportMetric(addedCPU.Seconds()*1000/float64(b.N), "before-cpu-ms/op")
			b.ReportMetric(added["PostToolUse"].Seconds()*1000/float64(b.N), "after-ms/op")
		})
	}
}

// BenchmarkAuditTranscript audits transcripts of two sizes, and reports the process's peak memory.
func BenchmarkAuditTranscript(b *testing.B) {
	for _, size := range []struct{ megabytes, lineBytes int }{{50, 4 << 20}, {200, 4 << 20}, {200, 2 << 10}} {
		b.Run(fmt.Sprintf("%dMB-lines-of-%dKiB", size.megabytes, size.lineBytes>>10), func(b *testing.B) {
			file, err := os.Create(filepath.Join(b.TempDir(), "s.jsonl"))
			ledgertest.Must(b, err)
			w, text, written := bufio.NewWriter(file), strings.Repeat("some \"text\" here\n", size.lineBytes/20), 0
			for i := 0; written < size.megabytes*1e6; i++ {
				tool, input := "Write", fields{"file_path": fmt.Sprint("/home/ada/app/", i), "content": text}
				if i%2 == 1 {
					tool, input = "Bash", fields{"command": fmt.Sprint("cat > ", i, " <<'END'\n", text, "END")}
				}
				n, _ := w.WriteString(claudeLines("s", fmt.Sprint("call-", i), tool, input, text))
				written += n
			}
			ledgertest.Must(b, w.Flush())
			ledgertest.Must(b, file.Close())
			b.SetBytes(int64(written))
			for b.Loop() {
				cmd := process("", "", "", "audit", "--fail-on", "never", file.Name()) // a command too long to classify is a finding
				ledgertest.Must(b, cmd.Run())
				peak := float64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) / (1 << 10)
				if runtime.GOOS == "darwin" { // which counts bytes
					peak /= 1 << 10
				}
				b.ReportMetric(peak, "peak-MiB")
			}
		})
	}
}
