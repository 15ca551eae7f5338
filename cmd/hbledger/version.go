package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/ledger/record"
	"github.com/huoban-ledger/hbledger/projections"
)

// The linker sets these in a release archive. Other builds take them from what the go command records.
var releasedVersion, releasedCommit string

type build struct {
	Version  string `json:"version"`
	Commit   string `json:"commit,omitempty"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
	// Format, Admission and Logic are the versions of the record format, of admission and of the fold.
	Format    int    `json:"format"`
	Admission int    `json:"admission"`
	Logic     uint64 `json:"logic"`
}

func version() build {
	b := build{"(devel)", "", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, record.FormatV1, record.AdmissionV1, projections.NewestLogic()}
	if info, ok := debug.ReadBuildInfo(); ok {
		if info.Main.Version != "" {
			b.Version = info.Main.Version
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				b.Commit = setting.Value
			}
		}
	}
	b.Version, b.Commit = cmp.Or(releasedVersion, b.Version), cmp.Or(releasedCommit, b.Commit)
	return b
}

func (b build) String() string {
	commit := ""
	if b.Commit != "" {
		commit = fmt.Sprintf("commit %.12s, ", b.Commit)
	}
	return fmt.Sprintf("%s (%s%s, %s; format %d, admission %d, logic %d)", b.Version, commit, b.Go, b.Platform, b.Format, b.Admission, b.Logic)
}

func (a *app) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Args: arguments(0, 0), Short: "Print the build, and the versions of its formats",
		Example: `  hbledger version`,
		RunE: func(*cobra.Command, []string) error {
			return a.print(version(), func() { a.out.Line("hbledger %s", version()) })
		},
	}
}
