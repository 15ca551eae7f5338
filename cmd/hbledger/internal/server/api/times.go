package api

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/huoban-ledger/hbledger/cmd/hbledger/internal/server/query"
	"github.com/huoban-ledger/hbledger/events"
)

const endOfDay = 24*time.Hour - time.Nanosecond

// timeAgo matches how long ago in units that Go's durations lack. A bare m is minutes, as there.
var timeAgo = regexp.MustCompile(`^-?(\d{1,5}) ?(min|minute|h|hour|d|day|w|week|mo|month|y|year)s?(?: ago)?$`)

// parseTime reads a time, a day in UTC (which stands for intoDay after its start), or how long ago, such as 90m, 7d or 2 weeks.
func parseTime(text string, intoDay time.Duration) (time.Time, error) {
	text = query.Trim(text)
	now, lower := time.Now().UTC(), strings.ToLower(text)
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return day.Add(intoDay), nil
	}
	if days, isDay := map[string]int{"today": 0, "yesterday": -1}[lower]; isDay {
		return now.Truncate(24*time.Hour).AddDate(0, 0, days).Add(intoDay), nil
	}
	if ago, err := time.ParseDuration(text); err == nil {
		return now.Add(-ago.Abs()), nil
	}
	if match := timeAgo.FindStringSubmatch(lower); match != nil {
		n, _ := strconv.Atoi(match[1]) // it is digits
		switch match[2] {
		case "min", "minute":
			return now.Add(-time.Duration(n) * time.Minute), nil
		case "h", "hour":
			return now.Add(-time.Duration(n) * time.Hour), nil
		case "d", "day":
			return now.AddDate(0, 0, -n), nil
		case "w", "week":
			return now.AddDate(0, 0, -7*n), nil
		case "mo", "month":
			return now.AddDate(0, -n, 0), nil
		}
		return now.AddDate(-n, 0, 0), nil
	}
	moment, err := events.ParseTime(text)
	if err != nil {
		return moment, fmt.Errorf("%w, a day such as 2026-06-23, or how long ago, such as 90m, 7d or 2w", err)
	}
	return moment, nil
}

func parseUntil(text string) (until query.Until, err error) {
	if position, err := parseCount(text); err == nil {
		return query.Until{Position: &position}, nil
	}
	until.Time, err = parseTime(text, endOfDay)
	return until, err
}
