package fleet

import (
	"context"
	"crypto/sha256"
	"errors"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

// ErrUnknownToken is an authenticator's answer to a token that it does not vouch for.
var ErrUnknownToken = errors.New("unknown agent token")

// Authenticator returns the workload that a token was issued for. It is asked
// on every batch of records, so a slow one keeps a cache.
type Authenticator func(ctx context.Context, token string) (workload string, err error)

// AddAuthenticator adds a way for agents to sign in. Call it before serving.
func (f *Fleet) AddAuthenticator(authenticator Authenticator) {
	f.authenticators = append(f.authenticators, authenticator)
}

// StaticTokens vouches for a fixed token a workload.
func StaticTokens(byWorkload map[string]string) (Authenticator, error) {
	// Looking up a hash leaks nothing of the token through timing.
	workloads := make(map[[sha256.Size]byte]string, len(byWorkload))
	for workload, token := range byWorkload {
		sum := sha256.Sum256([]byte(token))
		if _, shared := workloads[sum]; shared || workload == "" || token == "" {
			return nil, errors.New("each workload needs a name and a token of its own")
		}
		workloads[sum] = workload
	}
	return func(_ context.Context, token string) (string, error) {
		if workload, ok := workloads[sha256.Sum256([]byte(token))]; ok {
			return workload, nil
		}
		return "", ErrUnknownToken
	}, nil
}

// Authenticate returns the workload behind a gRPC call. Its error is
// Unauthenticated, or Unavailable if the token could not be checked.
func (f *Fleet) Authenticate(ctx context.Context) (string, error) {
	token, _ := strings.CutPrefix(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ""), "Bearer ")
	if token == "" {
		return "", status.Error(codes.Unauthenticated, "no agent token; give the agent --token or --token-file")
	}
	refusal := status.Error(codes.Unauthenticated, "the agent's token is unknown, expired or revoked")
	for _, authenticate := range f.authenticators {
		workload, err := authenticate(ctx, token)
		if err == nil {
			return workload, nil
		}
		if !errors.Is(err, ErrUnknownToken) {
			f.log.Warn("cannot check an agent's token", "error", err)
			refusal = status.Error(codes.Unavailable, "the agent's token cannot be checked now")
		}
	}
	return "", refusal
}
