package events

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// Time is a time in an event's data or in an object. It is read by [ParseTime].
type Time struct{ time.Time }

// UnmarshalJSON reads a JSON string by [ParseTime]. Null and "" leave t zero.
func (t *Time) UnmarshalJSON(raw []byte) (err error) {
	if string(raw) == "null" || string(raw) == `""` {
		return nil
	}
	text, ok := unquote(raw)
	if !ok {
		return errors.New("must be a time such as \"2026-06-23T12:00:00Z\"")
	}
	t.Time, err = ParseTime(text)
	return err
}

// ParseTime reads RFC 3339 and its unambiguous relatives: lower case, a space for the T, no seconds, the basic
// form without separators, and a zone written as +0200, +02, UTC or GMT. A time without a zone is an error.
func ParseTime(text string) (time.Time, error) {
	var t time.Time
	if t.UnmarshalText([]byte(text)) == nil && writable(t) {
		return t, nil
	}
	plain := strings.ToUpper(strings.TrimSpace(text))
	if len(plain) > len(time.DateOnly) && plain[len(time.DateOnly)] == ' ' {
		plain = strings.Replace(plain, " ", "T", 1)
	}
	plain = strings.NewReplacer(" ", "", "UTC", "Z", "GMT", "Z").Replace(plain)
	for _, layout := range []string{"2006-01-02T15:04:05", "2006-01-02T15:04", "20060102T150405", time.DateOnly} {
		if _, err := time.Parse(layout, plain); err == nil {
			return time.Time{}, fmt.Errorf("%q has no time zone, so it is ambiguous: write it like 2026-06-23T12:00:00Z", text)
		}
		for _, zone := range []string{"Z07:00", "Z0700", "Z07"} {
			if t, err := time.Parse(layout+zone, plain); err == nil && layout != time.DateOnly && writable(t) {
				return t, nil
			}
		}
	}
	return time.Time{}, fmt.Errorf("%.64q is not an RFC 3339 time such as 2026-06-23T12:00:00Z", text)
}

// writable reports whether t has an RFC 3339 form both in its own zone and in UTC.
func writable(t time.Time) bool {
	const day = 24 * 60 * 60
	_, offset := t.Zone()
	year := t.UTC().Year()
	return -day < offset && offset < day && 0 <= year && year <= 9999
}
