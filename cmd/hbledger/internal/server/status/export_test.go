package status

import "time"

// CheckAt looks at the projections as the watchdog would at this time.
func (r *Reporter) CheckAt(now time.Time) {
	r.watchdog.check(Stage{"projection", r.projectionProgress}, now)
}
