package dialect

import (
	"net/http"
	"strings"

	"github.com/headroom/headroom/quota"
)

// DiscordToken returns the token that a webhook or an interaction has in its path.
func DiscordToken(req *http.Request) string {
	_, rest := discordResource(req, "webhooks", "interactions")
	token, _, _ := strings.Cut(rest, "/")
	return token
}

// DiscordBucket names the count of a route of a channel, guild or webhook.
func DiscordBucket(req *http.Request) string {
	resource, rest := discordResource(req, "channels", "guilds", "webhooks")
	if resource == "" {
		return ""
	}
	if strings.HasPrefix(resource, "webhooks/") {
		_, rest, _ = strings.Cut(rest, "/") // Its token is never shown.
	}
	route := strings.Split(rest, "/")
	for i, word := range route {
		if strings.Trim(word, "abcdefghijklmnopqrstuvwxyz-@") != "" {
			route[i] = "*" // an id, a code or an emoji
		}
	}
	return req.Method + " " + resource + "/" + strings.Join(route, "/")
}

// Discord reads how far a global refusal reaches.
func Discord(resp *http.Response, r *quota.Report) {
	// With no Authorization, the global limit is on our address.
	if resp.Header.Get("X-RateLimit-Global") == "true" && resp.Request != nil && resp.Request.Header.Get("Authorization") == "" {
		r.Reach = quota.ReachHost
	}
}

// discordResource returns the resource that a path is about, such as "channels/12",
// if it is of one of these kinds, and the rest of the path.
func discordResource(req *http.Request, kinds ...string) (resource, rest string) {
	for _, kind := range kinds {
		if id := SegmentAfter(req, kind); id != "" {
			_, rest, _ = strings.Cut(req.URL.Path, "/"+kind+"/"+id+"/")
			return kind + "/" + id, rest
		}
	}
	return "", ""
}
