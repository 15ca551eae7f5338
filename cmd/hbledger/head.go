package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/client"
	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/textfile"
	"github.com/huoban-ledger/hbledger/ledger/record"
)

func (a *app) headCommand() *cobra.Command {
	var cosigned bool
	cmd := &cobra.Command{
		Use: "head", GroupID: groupProve, Args: arguments(0, 0),
		Short: "Print the signed head",
		Long: `Prints the newest head as a signed note: the ledger's origin, size and Merkle root.
Keep it where the ledger's operator cannot reach it, and "verify --head" later shows that history was not rewritten.`,
		Example: `  hbledger head > saved.head`,
		RunE: a.connected(reads, func(ctx context.Context, s session, _ []string) error {
			route := client.Path(nil, "head")
			if cosigned {
				route = client.Path(nil, "head", "cosigned")
			}
			signed, head, err := s.headAt(ctx, route)
			if err != nil {
				return err
			}
			if a.wantsText() {
				_, err = a.stdout.Write(signed)
				return err
			}
			return a.print(struct {
				Origin string      `json:"origin"`
				Size   uint64      `json:"size"`
				Root   record.Hash `json:"root"`
				Note   string      `json:"note"`
			}{head.Origin, head.Size, head.Root, string(signed)}, nil)
		}),
	}
	cmd.Flags().BoolVar(&cosigned, "cosigned", false, "print the head that most witnesses have cosigned, with their cosignatures")
	return cmd
}

func (s session) headAt(ctx context.Context, route string) (signed []byte, head record.Head, err error) {
	if signed, err = s.getSmall(ctx, route); err == nil {
		head, err = record.ParseHead(signed)
	}
	return signed, head, err
}

// maxHeadBytes also bounds the public keys that heads are checked with.
const maxHeadBytes = 1 << 20

// readHead reads what `head` printed, as text or as JSON.
func readHead(path string) (string, error) {
	text, err := textfile.Lines(path, maxHeadBytes)
	if err != nil {
		return "", err
	}
	printed := struct {
		Note string `json:"note"`
	}{string(text)}
	_ = json.Unmarshal(text, &printed) // what is not JSON is the note itself
	if _, err := record.ParseHead([]byte(printed.Note)); err != nil {
		return "", fmt.Errorf("%s is not a signed head, as `hbledger head` prints: %w", path, err)
	}
	return printed.Note, nil
}

func readHeads(paths []string) (heads [][]byte, err error) {
	for _, path := range paths {
		head, err := readHead(path)
		if err != nil {
			return nil, err
		}
		heads = append(heads, []byte(head))
	}
	return heads, nil
}
