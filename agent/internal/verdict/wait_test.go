package verdict

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/outrigger-io/outrigger/shared/call"
)

func TestHowLongToWait(t *testing.T) {
	const s = time.Second
	for headers, want := range map[string]time.Duration{
		"Retry-After: 120":                             120 * s,
		"Retry-After: 0.25":                            s / 4,
		"Retry-After: 5, 5":                            5 * s,
		"Retry-After: 1m30s":                           90 * s,
		"Retry-After: 1798000005":                      5 * s,
		"Retry-After: 1798000005.5":                    5*s + s/2,
		"Retry-After: 1798000005000":                   5 * s,
		"Retry-After: 1797999000":                      0,
		"Retry-After: Wed, 23 Dec 2026 04:27:40 GMT":   60 * s,
		"Retry-After: Wed, 23 Dec 2026 05:27:40 +0100": 60 * s,
		"Retry-After: 2026-12-23T04:27:40Z":            60 * s,
		"Retry-After: 1e300":                           maxWait,
		"Retry-After: -3":                              0,
		"Retry-After: NaN":                             0,
		"Retry-After: soon":                            0,

		"Retry-After: Wed, 23 Dec 2026 09:00:30 GMT|Date: Wed, 23 Dec 2026 09:00:00 GMT": 30 * s,
		"Retry-After: 1798003605|Date: Wed, 23 Dec 2026 05:26:40 GMT":                    5 * s,

		"retry-after-ms: 600000":              600 * s,
		"retry-after-ms: 1500|Retry-After: 2": s + s/2,
		"x-ms-retry-after-ms: 250":            s / 4,

		"X-RateLimit-Reset: 1798000060":                               60 * s,
		"X-RateLimit-Reset: 60|Retry-After: 5":                        5 * s,
		"X-Rate-Limit-Reset: 1798000060000|X-Rate-Limit-Remaining: 0": 60 * s,
		"X-RateLimit-Reset: 1798003600|X-RateLimit-Remaining: 12":     0,
		"X-RateLimit-Reset: 1798000009|X-RateLimit-Reset-After: 2.5":  2*s + s/2,
		"X-RateLimit-Reset: 2026-12-23T04:28Z":                        80 * s,
		"RateLimit-Reset: 30|RateLimit-Remaining: 0":                  30 * s,
		"RateLimit: limit=100, remaining=0, reset=7":                  7 * s,
		`RateLimit: "day";r=900;t=80000, "burst";r=0;t=4`:             4 * s,

		"x-ratelimit-reset-requests: 6m0s|x-ratelimit-remaining-requests: 9|x-ratelimit-reset-tokens: 20ms|x-ratelimit-remaining-tokens: 0": 20 * time.Millisecond,
		"anthropic-ratelimit-input-tokens-reset: 2026-12-23T04:27:00Z|anthropic-ratelimit-input-tokens-remaining: 0":                        20 * s,
	} {
		assert.Equal(t, want, judge(retry("POST", "/orders"), reply(429, "", strings.Split(headers, "|")...)).RetryAfter, headers)
	}
}

func TestAWaitInTheBody(t *testing.T) {
	for body, want := range map[string]time.Duration{
		`{"error":{"details":[{"retryDelay": "34s"}]}}`:        34 * time.Second,
		`{"ok":false,"parameters":{"retry_after":8}}`:          8 * time.Second,
		`{"errcode":"M_LIMIT_EXCEEDED","retry_after_ms":2000}`: 2 * time.Second,
	} {
		assert.Equal(t, want, judge(retry("POST", "/orders"), reply(429, body)).RetryAfter, body)
	}
}

func TestWhichRepliesAWaitAppliesTo(t *testing.T) {
	wait := func(status int, lines ...string) time.Duration {
		return judge(retry("POST", "/orders"), reply(status, "", lines...)).RetryAfter
	}
	assert.Equal(t, 10*time.Minute, wait(403, "Retry-After: 600"))
	assert.Equal(t, time.Minute, wait(500, "Retry-After: 60"))
	assert.Zero(t, wait(202, "Retry-After: 60"), "that is when to poll")
	assert.Zero(t, wait(503, "X-RateLimit-Reset: 3600"), "the quota did not cause it")
	assert.Equal(t, time.Hour, wait(503, "X-RateLimit-Reset: 3600", "X-RateLimit-Remaining: 0"))
}

func TestASpentQuotaGivesAWaitWhateverTheOutcome(t *testing.T) {
	const s = time.Second
	for headers, want := range map[string]time.Duration{
		"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1798000060":                            60 * s,
		"X-RateLimit-Remaining: 1|X-RateLimit-Reset: 1798000060":                            0,
		"X-RateLimit-Remaining: 0|X-RateLimit-Reset: 1797999000":                            0,
		"X-RateLimit-Remaining: 0":                                                          0,
		"X-RateLimit-Reset: 60":                                                             0,
		"X-RateLimit-Remaining: -1|X-RateLimit-Reset: 60|X-RateLimit-Limit: 100":            60 * s,
		"X-RateLimit-Remaining: -1|X-RateLimit-Reset: 60|X-RateLimit-Limit: -1":             0,
		"X-Ratelimit-Remaining: 0.0|X-Ratelimit-Reset: 9":                                   9 * s,
		"X-RateLimit-Remaining: 0, 1400|X-RateLimit-Reset: 1, 1419704":                      s,
		"RateLimit-Remaining: 0;w=60|RateLimit-Reset: 30":                                   30 * s,
		`RateLimit: "day";r=900;t=80000, "burst";r=0;t=4`:                                   4 * s,
		`RateLimit: "day";r=900;t=80000`:                                                    0,
		"X-RateLimit-Requests-Remaining: 0|X-RateLimit-Requests-Reset: 1798000007000":       7 * s,
		"x-ratelimit-remaining-requests: 0|x-ratelimit-reset-requests: 6m0s":                360 * s,
		"X-Rate-Limit-Requests-Left: 0|X-Rate-Limit-Time-Reset-Ms: 15000":                   15 * s,
		"x-ms-user-quota-remaining: 0|x-ms-user-quota-resets-after: 00:01:05":               65 * s,
		"X-HubSpot-RateLimit-Remaining: 0|X-HubSpot-RateLimit-Interval-Milliseconds: 10000": 10 * s,
	} {
		for _, status := range []int{200, 202, 404} {
			assert.Equal(t, want, judge(retry("POST", "/orders"), reply(status, "", strings.Split(headers, "|")...)).RetryAfter, "%d %s", status, headers)
		}
	}
}

func FuzzAnyReplyGetsASoundVerdict(f *testing.F) {
	f.Add(307, "Location", "//api.example.com/../x", "")
	f.Add(429, "Retry-After", "Inf", "")
	f.Add(429, "Ratelimit", ";r=0;t=99999999999999999999", `"retry_after":1e`)
	f.Add(200, "Content-Type", "text/html", "<html><title><script")
	f.Fuzz(func(t *testing.T, status int, name, value, body string) {
		v := judge(keyed(retry("POST", "/orders"), true), reply(status, body, name+": "+value))
		require.Contains(t, call.Outcomes, v.Outcome)
		require.True(t, 0 <= v.RetryAfter && v.RetryAfter <= maxWait, v.RetryAfter)
		if v.Follow != nil {
			require.True(t, strings.HasPrefix(v.Follow.String()+"/", "https://api.example.com/"), v.Follow)
		}
	})
}
