package erase

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/outrigger-io/outrigger/collector/internal/erase/needle"
)

const (
	ownKeys   = "outrigger:v1:*"
	scanCount = 1000
)

// sweepRedis removes the keys, members and fields that name a partition with the value. It goes
// by type and not by name, so that it covers whatever is kept for a partition. All of it can be rebuilt.
func sweepRedis(ctx context.Context, client redis.UniversalClient, sought *needle.Needle) error {
	if cluster, ok := client.(*redis.ClusterClient); ok {
		return cluster.ForEachMaster(ctx, func(ctx context.Context, node *redis.Client) error { return sweepNode(ctx, node, sought) })
	}
	return sweepNode(ctx, client, sought)
}

func sweepNode(ctx context.Context, node redis.Cmdable, sought *needle.Needle) error {
	for cursor := uint64(0); ; {
		keys, next, err := node.Scan(ctx, cursor, ownKeys, scanCount).Result()
		for i := 0; i < len(keys) && err == nil; i++ {
			err = sweepKey(ctx, node, keys[i], sought)
		}
		if err != nil {
			return fmt.Errorf("erase from Redis: %w", err)
		}
		if cursor = next; cursor == 0 {
			return nil
		}
	}
}

func sweepKey(ctx context.Context, node redis.Cmdable, key string, sought *needle.Needle) error {
	if sought.InString(key) {
		return node.Unlink(ctx, key).Err()
	}
	kind, err := node.Type(ctx, key).Result()
	switch kind {
	case "hash":
		return sweepEntries(ctx, node.HScan(ctx, key, 0, "", scanCount), 2, sought, func(field string) error { return node.HDel(ctx, key, field).Err() })
	case "zset":
		return sweepEntries(ctx, node.ZScan(ctx, key, 0, "", scanCount), 2, sought, func(member string) error { return node.ZRem(ctx, key, member).Err() })
	case "set":
		return sweepEntries(ctx, node.SScan(ctx, key, 0, "", scanCount), 1, sought, func(member string) error { return node.SRem(ctx, key, member).Err() })
	case "list":
		items, err := node.LRange(ctx, key, 0, -1).Result()
		for _, item := range items {
			if sought.InString(item) {
				err = errors.Join(err, node.LRem(ctx, key, 0, item).Err())
			}
		}
		return err
	case "string":
		if sought.InString(node.Get(ctx, key).Val()) {
			return node.Unlink(ctx, key).Err()
		}
	}
	return err
}

// sweepEntries reads a scan whose entries are so many strings wide, and removes by the first of them.
func sweepEntries(ctx context.Context, scan *redis.ScanCmd, width int, sought *needle.Needle, remove func(string) error) error {
	var entry []string
	all := scan.Iterator()
	for text := range all.Vals(ctx) {
		if entry = append(entry, text); len(entry) < width {
			continue
		}
		if slices.ContainsFunc(entry, sought.InString) {
			if err := remove(entry[0]); err != nil {
				return err
			}
		}
		entry = entry[:0]
	}
	return all.Err()
}
