package schedule

import (
	"cmp"
	"strings"
	"time"
	_ "time/tzdata" // zones work on a system that has none

	"github.com/robfig/cron/v3"

	"mcpedge/nodes/workshop/refusal"
)

const maxCron = 256

// tidy gives an expression and a zone as they are stored.
func tidy(expression, zone string) (string, string) {
	expression = strings.ToLower(strings.Join(strings.Fields(expression), " "))
	return expression, cmp.Or(strings.TrimSpace(zone), "UTC")
}

// nextFiring returns the first time after the given one that fits a tidy
// expression. Lower case keeps out the parser's own prefix TZ=.
func nextFiring(expression, zone string, after time.Time) (time.Time, error) {
	location, err := time.LoadLocation(zone)
	if err != nil || zone == "Local" { // replicas may differ on what is local
		return time.Time{}, refusal.Invalid(`%.80q is not a time zone. Write it like "Europe/Berlin" or "UTC", in that letter case.`, zone)
	}
	if len(expression) > maxCron {
		return time.Time{}, refusal.Invalid("cron is longer than %d bytes.", maxCron)
	}
	parsed, err := cron.ParseStandard(expression)
	if err != nil {
		return time.Time{}, refusal.Invalid(`cron cannot be read: %v. Write minute, hour, day, month and weekday (0-6 or sun-sat), like "30 9 * * mon-fri", or "@every 15m".`, err)
	}
	if every, ok := strings.CutPrefix(expression, "@every "); ok {
		if interval, _ := time.ParseDuration(every); interval < time.Second { // the parser would round it up
			return time.Time{}, refusal.Invalid("@every needs an interval of at least 1s.")
		}
	}
	next := parsed.Next(after.In(location))
	for !next.IsZero() && namesHours(parsed) && shownBefore(next) {
		next = parsed.Next(next)
	}
	if next.IsZero() {
		return time.Time{}, refusal.Invalid("cron %q names no date in the next five years.", expression)
	}
	return next, nil
}

// namesHours tells "at 02:30" from "every hour", which goes on when the clocks change.
func namesHours(parsed cron.Schedule) bool {
	const everyHour = 1<<24 - 1
	spec, ok := parsed.(*cron.SpecSchedule)
	return ok && spec.Hour&everyHour != everyHour
}

// shownBefore reports whether the clocks, having been put back, show this time a second time.
func shownBefore(t time.Time) bool {
	changed, _ := t.ZoneBounds()
	_, before := changed.Add(-time.Second).In(t.Location()).Zone()
	_, now := t.Zone()
	return t.Sub(changed) < time.Duration(before-now)*time.Second
}
