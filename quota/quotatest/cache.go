package quotatest

import "time"

// cacheSize keeps memory flat when every request has a new URL.
const cacheSize = 10_000

type cacheKey struct{ key, url string }

type cacheEntry struct {
	reply   *reply
	expires time.Time
}

// A replyCache forgets the URL that it first saw when it is full. The replies
// in it are never changed.
type replyCache struct {
	entries map[cacheKey]cacheEntry
	order   []cacheKey
}

func (c *replyCache) get(k cacheKey, now time.Time) *reply {
	if e, ok := c.entries[k]; ok && now.Before(e.expires) {
		return e.reply
	}
	return nil
}

func (c *replyCache) put(k cacheKey, e cacheEntry) {
	if _, ok := c.entries[k]; !ok {
		c.order = append(c.order, k)
	}
	c.entries[k] = e
	if len(c.order) > cacheSize {
		delete(c.entries, c.order[0])
		c.order = c.order[1:]
	}
}
