package store

import (
	"crypto/sha256"
	"fmt"
)

// Traffic is the rollups of a period, whose ends are SQL for Unix seconds. Hours and Days allow rows that long.
type Traffic struct {
	From, To    string
	Hours, Days bool
}

// SQL has the column start, and those of rollup_spans that count calls.
func (t Traffic) SQL() string { return render("traffic.sql", t) }

// Uptime is the one definition of availability's terms. From and To are SQL for Unix
// milliseconds, and Step is the milliseconds in each row, counted from the epoch.
type Uptime struct {
	From, To string
	Step     int64
}

// SQL has the columns api, step, observed_seconds and down_seconds.
func (u Uptime) SQL() string { return render("uptime.sql", u) }

type slaViews struct{ Traffic, Uptime string }

// slaViewsMigration is named for its text, as viewsMigration is.
func slaViewsMigration() migration {
	text := render("sla_views.sql", slaViews{
		Traffic: Traffic{From: "0", To: "4000000000", Hours: true, Days: true}.SQL(),
		Uptime:  Uptime{From: "0", To: "4000000000000", Step: 86_400_000}.SQL(),
	})
	return migration{name: fmt.Sprintf("sla views %.8x", sha256.Sum256([]byte(text))), statements: statementsOf(text)}
}
