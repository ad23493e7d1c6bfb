//go:build unix

package main

import (
	"fmt"
	"io"
	"slices"
	"time"
)

const (
	// noticeTime is how long after a kill a gateway may still write to a
	// connection that it does not yet know to be dead.
	noticeTime = 100 * time.Millisecond
	shownCalls = 5
)

// A fault is a time in which a replica could not answer the calls that it had.
type fault struct {
	what, replica string
	from, until   time.Time
}

// explains reports whether a failed call can have been in flight on the
// replica: at that time, sent as the gateway says, and run by no other.
func (f fault) explains(c *call, ranOn []string) bool {
	return c.start.Before(f.until.Add(noticeTime)) && c.end.After(f.from) && c.failure.MayHaveRun &&
		!slices.ContainsFunc(ranOn, func(replica string) bool { return replica != f.replica })
}

// The checks, by the way in which a call can break them.
const (
	ranTwice = iota
	wrongAnswer
	hung
	unexplained
	checkCount
)

type verdict struct {
	calls, answered int
	slowest         time.Duration
	faults          []fault
	// lost counts the failed calls that each fault explains.
	lost []int
	// broken describes the calls that break each check.
	broken [checkCount][]string
}

func judge(calls []*call, runs map[int][]string, faults []fault) verdict {
	v := verdict{calls: len(calls), faults: faults, lost: make([]int, len(faults))}
	for _, c := range calls {
		v.add(c, runs[c.number])
	}
	return v
}

func (v *verdict) add(c *call, ranOn []string) {
	v.slowest = max(v.slowest, c.end.Sub(c.start))
	breaks := func(check int, outcome string) {
		v.broken[check] = append(v.broken[check], fmt.Sprintf("call %d at %s took %s, ran on %v: %s",
			c.number, c.start.Format("15:04:05.000"), c.end.Sub(c.start).Round(time.Millisecond), ranOn, outcome))
	}
	if len(ranOn) > 1 {
		breaks(ranTwice, "more than once")
	}
	switch cause := slices.IndexFunc(v.faults, func(f fault) bool { return f.explains(c, ranOn) }); {
	case c.hung:
		breaks(hung, "no answer")
	case c.problem == "" && (c.answer != c.number || len(ranOn) == 0):
		breaks(wrongAnswer, fmt.Sprint("answered ", c.answer))
	case c.problem == "":
		v.answered++
	case cause < 0:
		breaks(unexplained, fmt.Sprintf("%+v %s", c.failure, c.problem))
	default:
		v.lost[cause]++
	}
}

func (v *verdict) passed() bool {
	return v.answered > 0 && !slices.ContainsFunc(v.broken[:], func(calls []string) bool { return len(calls) > 0 })
}

func (v *verdict) print(w io.Writer) {
	fmt.Fprintf(w, "\n%d calls, %d answered; the slowest took %s\n", v.calls, v.answered, v.slowest.Round(time.Millisecond))
	for i, f := range v.faults {
		fmt.Fprintf(w, "%6d failed in flight on the %s %s\n", v.lost[i], f.what, f.replica)
	}
	fmt.Fprintln(w)
	for check, claim := range [checkCount]string{
		ranTwice:    "no call ran twice",
		wrongAnswer: "no call got another's answer",
		hung:        "no call hung",
		unexplained: "only calls in flight on a killed or hung process failed",
	} {
		calls := v.broken[check]
		if len(calls) == 0 {
			fmt.Fprintln(w, "ok   ", claim)
			continue
		}
		fmt.Fprintf(w, "FAIL  %s: broken by %d calls\n", claim, len(calls))
		for _, description := range calls[:min(len(calls), shownCalls)] {
			fmt.Fprintln(w, "       ", description)
		}
	}
}
