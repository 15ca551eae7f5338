package main

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"time"
)

var readNames = []string{"start-up", "show", "a proof", "an export", "a filtered list"}

// timeReads starts the service on a ledger of count events, and returns the median time in seconds of each read. Each
// sample is of another run, and they are spread over the whole history.
func (l *ledger) timeReads(count, round int) (map[string]float64, error) {
	const each = 15
	took := map[string]samples{}
	if err := evict(l.dir); err != nil {
		return nil, err
	}
	_, err := l.serve(func(s *service) error {
		took["start-up"] = samples{s.startUp.Seconds()}
		for i := range each {
			// Past each lane's first run, which is shorter.
			skipped := min(count/2, lanes*runLength)
			position := func(read int) int { return skipped + int(noise((round*each+i)*8+read)%uint64(count-skipped)) }
			run := func(read int) string { return runtimeName + "/" + stepAt(position(read)).subject() }
			for name, args := range map[string][]string{
				"show":            {"show", run(0), "-o", "json"},
				"an export":       {"export", run(1), "--out", filepath.Join(l.dir+".spool", "bundle")},
				"a filtered list": {"findings", "--severity", "medium", "--label", "repo=app", "--phase", "Completed", "--limit", "50", "-o", "json"},
			} {
				_, duration, err := l.command(args...)
				if err != nil {
					return err
				}
				took[name] = append(took[name], duration.Seconds())
			}
			began := time.Now()
			if err := s.call(http.MethodGet, fmt.Sprintf("/v1/proofs/inclusion?position=%d", position(2)), s.auditor, nil, io.Discard); err != nil {
				return err
			}
			took["a proof"] = append(took["a proof"], time.Since(began).Seconds())
		}
		return nil
	})
	medians := map[string]float64{}
	for name, all := range took {
		medians[name] = all.quantile(0.5)
	}
	return medians, err
}
