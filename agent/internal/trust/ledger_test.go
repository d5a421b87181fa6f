package trust

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	start  = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	python = Client{Host: "crm.test", Port: "443", Hello: "python"}
)

// refuse makes one call as a client that refuses, and reports whether it was lost.
func refuse(l *Ledger, sign Sign, now time.Time) bool {
	visit := l.Meet(python, true, now)
	if !visit.Tunnelled {
		visit.Refused(sign, now)
	}
	return !visit.Tunnelled
}

func TestAClientThatNeverMendsLosesFewCalls(t *testing.T) {
	for sign, want := range map[Sign]int{Alert: 9, HangUp: 10, Unused: 10} {
		l, lost := NewLedger(), 0
		for second := range 24 * 60 * 60 {
			if refuse(l, sign, start.Add(time.Duration(second)*time.Second)) {
				lost++
			}
		}
		require.Equal(t, want, lost, "in a day, at a call a second")
	}
}

func TestMendedTrustIsFoundByOneConnection(t *testing.T) {
	l := NewLedger()
	refuse(l, Alert, start)
	tunnel := l.Meet(python, true, start)
	now := start.Add(firstWait)
	require.True(t, tunnel.StillRefuses(now), "a kept-alive tunnel is not given up for a mere try")
	trial := l.Meet(python, true, now)
	require.False(t, trial.Tunnelled)
	require.True(t, l.Meet(python, true, now).Tunnelled)
	require.Len(t, l.Refusing(now), 1)

	trial.Accepted(now)
	require.False(t, l.Meet(python, true, now).Tunnelled)
	require.False(t, tunnel.StillRefuses(now))
	require.Empty(t, l.Refusing(now))
}

func TestStrayHangUpsSwitchNothingOff(t *testing.T) {
	l := NewLedger()
	for minute := range 100 {
		now := start.Add(time.Duration(minute) * time.Minute)
		require.True(t, refuse(l, HangUp, now))
		l.Meet(python, true, now).Accepted(now)
		require.Empty(t, l.Refusing(now))
	}
	later := start.Add(100 * time.Minute)
	refuse(l, Unused, later)
	refuse(l, Alert, later)
	require.Equal(t, map[Client]uint64{python: 1}, l.Refusing(later), "nor are they counted")
}

func TestTwoProgramsThatLookAlike(t *testing.T) {
	l := NewLedger()
	l.Meet(python, true, start).Accepted(start)
	for range neededIfAlike {
		require.True(t, refuse(l, Alert, start))
		require.Len(t, l.Refusing(start), 1)
	}
	tunnel := l.Meet(python, true, start)
	require.True(t, tunnel.Tunnelled, "the one that refuses is not cut off")

	now := start.Add(firstWaitAlike)
	require.False(t, tunnel.StillRefuses(now), "the trusting one may be in it")
	l.Meet(python, true, now).Accepted(now)
	require.True(t, refuse(l, Alert, now))
	require.False(t, refuse(l, Alert, now), "one refusal is now enough")

	now = now.Add(longestWaitAlike)
	l.Meet(python, true, now).Accepted(now)
	require.Len(t, l.Refusing(now), 1, "the trusting one does not hide the other")
	require.Empty(t, l.Refusing(now.Add(refusalLasts)))
}

func TestRefusalsAreKeptForOneCA(t *testing.T) {
	file := File{Path: filepath.Join(t.TempDir(), "refusals.json"), Issuer: []byte("first")}
	l := NewLedger()
	refuse(l, Alert, start)
	require.NoError(t, l.Save(file))
	for issuer, tunnelled := range map[string]bool{"first": true, "second": false} {
		restarted := NewLedger()
		require.NoError(t, restarted.Load(File{file.Path, []byte(issuer)}))
		require.Equal(t, tunnelled, restarted.Meet(python, true, start).Tunnelled)
	}
	require.NoError(t, os.WriteFile(file.Path, []byte("{"), 0o600))
	require.ErrorContains(t, NewLedger().Load(file), "damaged")
}

func TestABurstOfTimeoutsDoesNotTunnelATrustingClient(t *testing.T) {
	l, now := NewLedger(), time.Now()
	l.Meet(Client{Host: "crm", Hello: "curl"}, true, now).Accepted(now)
	client := Client{Host: "pay", Hello: "curl"}
	var burst []Visit
	for range 12 {
		burst = append(burst, l.Meet(client, true, now))
	}
	now = now.Add(2 * time.Second)
	for _, visit := range burst {
		visit.Refused(HangUp, now)
	}
	require.Empty(t, l.Refusing(now))

	next := l.Meet(client, true, now)
	require.False(t, next.Tunnelled)
	next.Refused(Unused, now)
	require.True(t, l.Meet(client, true, now).Tunnelled, "it may pin this host")
}
