package suggest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/shared/policy"
)

const (
	leastTimed = 20
	// A timeout is this many times the slowest answer.
	timeoutMargin = 3
)

var timeouts = []time.Duration{10 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute}

// write returns the entry's lines, or none if a listed API needs nothing.
func (p *Plan) write(d *draft) string {
	var out, retry, record page
	opened := slices.DeleteFunc(slices.Clone(d.flows), flow.Tunnel)
	if d.isNew {
		out.line(-1, "- name: "+scalar(d.name), "%s from %s", amount(d.flows), some(workloadsOf(d.flows)))
	} else if d.base.Preset == "" {
		d.preset = presetOf(d.flows)
	}
	d.writePreset(&out)
	if d.isNew {
		d.writeMatch(&out)
		d.keepAsItWas(&out, &retry, &record, p.current.Policy)
	}
	known := cmp.Or(d.preset, d.base.Preset) != "" // a preset knows its vendor better than traffic can show
	if !known {
		d.writeAccount(&out)
		d.writeIdempotency(&out, &retry)
	}
	d.writeTimeout(&out, opened)
	d.writeEndpoints(&out, opened)
	d.writeSecrets(&record, p.current.Unlisted)
	out.section(0, "retry", &retry)
	out.section(0, "record", &record)

	switch {
	case len(opened) > 0 && d.isNew:
		out.remark("Bodies are not recorded until it is listed. Ask again then for the secrets in them.")
	case len(opened) > 0:
	case d.isNew:
		out.remark("Only tunnels were seen, so endpoints, headers, latency and secrets are not known yet. List it, let calls flow, and ask again.")
	case d.base.Inspect.Opens():
		p.note("%s has had only tunnels, so its calls are not known yet. If that lasts, its clients refuse the agent's certificate.", d.name)
	}
	return out.String()
}

func amount(flows []flow) string {
	tunnels := callsOf(slices.DeleteFunc(slices.Clone(flows), func(f flow) bool { return !f.Tunnel() }))
	switch calls := callsOf(flows) - tunnels; {
	case tunnels == 0:
		return count(calls, "call")
	case calls == 0:
		return count(tunnels, "unopened connection")
	default:
		return count(calls, "call") + " and " + count(tunnels, "unopened connection")
	}
}

func (d *draft) writePreset(out *page) {
	if d.preset == "" {
		return
	}
	preset, effects := d.preset.API(), ""
	if preset.Retry.Idempotency.Add {
		effects += fmt.Sprintf(", adds %s to writes that lack one", preset.Retry.Idempotency.Header)
	}
	if preset.Limit.Rate > 0 {
		effects += fmt.Sprintf(", limits each account to %g a second", preset.Limit.Rate)
	}
	out.line(0, "preset: "+string(d.preset), "%s is this vendor's. It knows its errors, accounts and secrets%s, and leaves retry.mode alone", d.flows[0].host(), effects)
	d.base.Record.Keep = slices.Concat(d.base.Record.Keep, preset.Record.Keep)
}

func (d *draft) writeMatch(out *page) {
	out.line(0, "match:", "")
	for _, p := range d.patterns {
		why := amount(p.flows)
		if !strings.Contains(p.text, "://") {
			why += "; a tunnel does not show whether this port speaks HTTPS, so add the scheme if you know it"
		}
		if p.beside != "" {
			why += "; " + p.beside + " keeps its longer paths, and must be in the same file"
		}
		out.line(1, "- "+scalar(p.text), "%s", why)
	}
	if d.preset != "" && strings.Contains(strings.Join(d.preset.API().Match, " "), "//*.") {
		out.remark("Without match, the preset would also take this vendor's hosts that were not called.")
	}
	if d.workloads != nil {
		out.line(0, "workloads: "+list(d.workloads), "those that made these calls; the policy has this host, or its defaults, for others")
	}
	if d.inspect.Opens() && d.inspect != d.base.Inspect {
		out.line(0, "inspect: "+string(d.inspect), "as the other entry on this host has it")
	}
}

// keepAsItWas stops the defaults from queueing or changing calls unasked, and carries over what only unlisted hosts get.
// The entry may be pasted into any team's file.
func (d *draft) keepAsItWas(out, retry, record *page, current *policy.Policy) {
	unlisted := current.Unlisted
	if d.base.Retry.Mode == policy.Manual {
		retry.line(1, "mode: manual", "a failed call waits for a person; nothing is queued")
	} else {
		retry.line(1, "mode: manual", "your defaults say %s, under which Outrigger sends a failed write again by itself, for up to %s. Delete this line if you want that",
			d.base.Retry.Mode, policy.FormatDuration(d.base.Retry.MaxAge))
	}
	if current.AnyDefaults(func(of *policy.API) bool { return len(of.Retry.OrderBy) > 0 }) {
		retry.line(1, "order_by: []", "that of your defaults needs a queue")
	}
	if slices.ContainsFunc(d.base.Endpoints, func(e policy.Endpoint) bool { return e.Retry != nil }) {
		out.line(0, "endpoints: []", "those of your defaults have retry settings of their own, which may queue writes")
	}
	if current.AnyDefaults(func(of *policy.API) bool { return len(of.Transforms) > 0 }) {
		out.line(0, "transforms: []", "those of your defaults do not touch these calls today. Delete this line if they should")
	}
	if unlisted.Proxy != d.base.Proxy {
		out.remark("These calls use unlisted.proxy today. Copy it here as proxy; it is not shown, since it may hold a password.")
	}
	if unlisted.Record.RedactPath {
		d.base.Record.RedactPath = true
		record.line(1, "redact_path: true", "as for unlisted hosts today")
	}
	if unlisted.Timeout != d.base.Timeout && unlisted.Timeout > 0 {
		d.base.Timeout = unlisted.Timeout
		out.line(0, "timeout: "+policy.FormatDuration(unlisted.Timeout), "as for unlisted hosts today")
	}
}

func (d *draft) writeTimeout(out *page, opened []flow) {
	var answered int64
	var slowest time.Duration
	for _, f := range opened {
		answered, slowest = answered+f.Answered, max(slowest, f.Slowest)
	}
	i := slices.IndexFunc(timeouts, func(t time.Duration) bool { return t >= timeoutMargin*slowest })
	if d.base.Timeout == 0 && answered >= leastTimed && i >= 0 {
		out.line(0, "timeout: "+policy.FormatDuration(timeouts[i]), "the slowest of %d answers took %s. A write that times out may still have been applied",
			answered, max(slowest.Round(time.Millisecond), time.Millisecond))
	}
}
