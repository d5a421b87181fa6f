package redisconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// Visit is called for one server. It may be called for several at once.
type Visit func(ctx context.Context, server *redis.Client, sentinel bool) error

// EachServer visits every server behind a URL, for the settings that Redis does
// not replicate: masters, replicas, and sentinels if they take a login. One that
// fails does not keep the rest from being visited.
func EachServer(ctx context.Context, rawURL string, caPEM []byte, visit Visit) error {
	opts, topology, err := parse(rawURL, caPEM)
	if err != nil {
		return err
	}
	switch topology {
	case "sentinel":
		return eachBehindSentinels(ctx, opts, visit)
	case "cluster":
		cluster := redis.NewClusterClient(opts.Cluster())
		defer cluster.Close()
		return cluster.ForEachShard(ctx, func(ctx context.Context, server *redis.Client) error { return visit(ctx, server, false) })
	default:
		return visitAt(ctx, opts, opts.Addrs[0], false, visit)
	}
}

func eachBehindSentinels(ctx context.Context, opts *redis.UniversalOptions, visit Visit) error {
	var nodes, sentinels []string
	var err error
	for _, addr := range opts.Addrs {
		if nodes, sentinels, err = discover(ctx, opts, addr); err == nil {
			break
		}
	}
	if err != nil {
		return fmt.Errorf("ask the sentinels for %s: %w", opts.MasterName, err)
	}
	if opts.SentinelPassword == "" {
		sentinels = nil
	}
	addrs := slices.Concat(nodes, sentinels)
	errs := make([]error, len(addrs))
	var wg sync.WaitGroup
	for i, addr := range addrs {
		wg.Go(func() { errs[i] = visitAt(ctx, opts, addr, i >= len(nodes), visit) })
	}
	wg.Wait()
	return errors.Join(errs...)
}

// discover returns the data nodes and the sentinels that one sentinel believes to be up.
func discover(ctx context.Context, opts *redis.UniversalOptions, addr string) (nodes, sentinels []string, err error) {
	sentinel := redis.NewSentinelClient(optionsAt(opts, addr, true))
	defer sentinel.Close()
	master, masterErr := sentinel.Master(ctx, opts.MasterName).Result()
	if masterErr != nil {
		return nil, nil, masterErr
	}
	replicas, replicasErr := sentinel.Replicas(ctx, opts.MasterName).Result()
	peers, peersErr := sentinel.Sentinels(ctx, opts.MasterName).Result()
	return reachable(append(replicas, master)), append(reachable(peers), addr), errors.Join(replicasErr, peersErr)
}

func reachable(servers []map[string]string) (addrs []string) {
	for _, s := range servers {
		if !strings.Contains(s["flags"], "s_down") {
			addrs = append(addrs, net.JoinHostPort(s["ip"], s["port"]))
		}
	}
	return addrs
}

func visitAt(ctx context.Context, opts *redis.UniversalOptions, addr string, sentinel bool, visit Visit) error {
	server := redis.NewClient(optionsAt(opts, addr, sentinel))
	defer server.Close()
	if err := visit(ctx, server, sentinel); err != nil {
		return fmt.Errorf("%s: %w", addr, err)
	}
	return nil
}

func optionsAt(opts *redis.UniversalOptions, addr string, sentinel bool) *redis.Options {
	one := opts.Simple()
	one.Addr = addr
	if sentinel {
		one.Username, one.Password, one.DB = opts.SentinelUsername, opts.SentinelPassword, 0
	}
	return one
}

// WithLogin returns the URL with every login in it replaced, that of the sentinels included.
func WithLogin(rawURL, user, password string) (string, error) {
	u, err := url.Parse(rawURL)
	if err != nil {
		return "", errMalformed
	}
	u.User = url.UserPassword(user, password)
	if query := u.Query(); query.Get("sentinel_password") != "" {
		query.Set("sentinel_username", user)
		query.Set("sentinel_password", password)
		u.RawQuery = query.Encode()
	}
	return u.String(), nil
}
