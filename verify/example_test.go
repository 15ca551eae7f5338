package verify_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/huoban-ledger/hbledger/verify"
)

// The files are what "hbledger key show", "hbledger head" and "hbledger export --head" wrote.
func ExampleBundle() {
	read := func(name string) []byte {
		content, err := os.ReadFile("../testdata/evidence/" + name)
		if err != nil {
			log.Fatal(err)
		}
		return content
	}
	key, err := verify.ParseKey(read("ledger.pub"))
	if err != nil {
		log.Fatal(err)
	}
	options := verify.BundleOptions{Key: key, SavedHead: read("saved.head")}
	evidence := read("run.evidence")

	verdict, err := verify.Bundle(bytes.NewReader(evidence), options)
	if err != nil {
		log.Fatal(err)
	}
	// A pass says that the findings are true, and not that there are none.
	for _, finding := range verdict.Run.Status.Findings {
		fmt.Println(verdict.Run.Metadata.Name, finding.Severity, finding.Type)
	}

	tampered := bytes.Replace(evidence, []byte("huoban.run.finished"), []byte("huoban.run.vanished"), 1)
	_, err = verify.Bundle(bytes.NewReader(tampered), options)
	if fault, failed := errors.AsType[*verify.Fault](err); failed {
		fmt.Println("the copy is", fault.Cause)
	}
	// Output:
	// bot/audited critical PolicyViolated
	// bot/audited medium UndeclaredSideEffectObserved
	// the copy is altered
}
