package client

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/headroom/headroom/internal/credential"
	"github.com/headroom/headroom/quota"
)

// presets are found by a host's name or its headers. Stripe and Google need none:
// the general rules read all that they say.
var presets = []Provider{
	Loso(), Localeo(), Lumirank(), GitHub(), Slack(), Discord(), Airtable(), Xero(), OpenAI(), AzureOpenAI(), Anthropic(), Shopify(),
}

// NoPreset describes an API of which nothing is known. As [Config.Provider] it
// keeps hosts from getting their presets.
func NoPreset() Provider { return Provider{Name: "none"} }

// Loso describes the loso API: a minute and a UTC day for each key.
func Loso() Provider {
	return Provider{Name: "loso", Hosts: []string{"api.locally-social.com"}, Window: "minute", FixedWindows: true, Only429: true}
}

// Localeo describes the Localeo API: a fixed hour for each token, which 401s
// spend and cached replies do not.
func Localeo() Provider {
	return Provider{Name: "localeo", Header: "X-Localeo-RateLimit-Limit", Window: "hour", FixedWindows: true, Only429: true, MaxUnauthorized: 5}
}

// Lumirank describes the Lumirank API: a UTC minute that all of a brand's keys
// share, a limit on each address, and the lane "reports".
func Lumirank() Provider {
	return Provider{
		Name: "lumirank", Hosts: []string{"api.lumirank.ai"},
		Window: "minute", FixedWindows: true, Only429: true, SharedCount: true,
		PerSecond: 20, Burst: 100,
		Lanes: []Lane{{Name: "reports", Max: 4, Code: "too_many_concurrent_reports"}},
	}
}

// GitHub describes GitHub's API: 100 requests at once, and GraphQL counted in points.
// See https://docs.github.com/rest/using-the-rest-api/rate-limits-for-the-rest-api.
func GitHub() Provider {
	return Provider{
		Name: "github", Hosts: []string{"api.github.com"}, KeyLimit: Limit{AtOnce: 100},
		Read: func(_ *http.Response, r *quota.Report) {
			for i := 0; r.Counter == "graphql" && i < len(r.Windows); i++ {
				r.Windows[i].Unit = quota.Weight
			}
		},
	}
}

// Slack describes Slack's Web API: a limit on each method for each workspace, whose
// token may be in the form. See https://docs.slack.dev/apis/web-api/rate-limits.
func Slack() Provider {
	return Provider{
		Name: "slack", Hosts: []string{"slack.com"},
		Credential: func(req *http.Request) string { return credential.InForm(req, "token") },
		Read:       func(_ *http.Response, r *quota.Report) { r.Reach = quota.ReachPath },
	}
}

// Discord describes Discord's API: 50 requests a second for a bot, and a count for
// each route of a channel, guild or webhook. A webhook or an interaction has a token
// of its own in the path. See https://docs.discord.com/developers/topics/rate-limits.
func Discord() Provider {
	return Provider{
		Name: "discord", Hosts: []string{"discord.com"}, KeyLimit: Limit{Calls: 50, Per: time.Second},
		Credential: func(req *http.Request) string {
			_, rest := discordResource(req, "webhooks", "interactions")
			token, _, _ := strings.Cut(rest, "/")
			return token
		},
		Counter: func(req *http.Request) string {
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
		},
		Read: func(resp *http.Response, r *quota.Report) {
			// With no Authorization, the global limit is on our address.
			if resp.Header.Get("X-RateLimit-Global") == "true" && resp.Request != nil && resp.Request.Header.Get("Authorization") == "" {
				r.Reach = quota.ReachHost
			}
		},
	}
}

// discordResource returns the resource that a path is about, such as "channels/12",
// if it is of one of these kinds, and the rest of the path.
func discordResource(req *http.Request, kinds ...string) (resource, rest string) {
	for _, kind := range kinds {
		if id := segmentAfter(req, kind); id != "" {
			_, rest, _ = strings.Cut(req.URL.Path, "/"+kind+"/"+id+"/")
			return kind + "/" + id, rest
		}
	}
	return "", ""
}

// Airtable describes Airtable's API: 5 requests a second for each base and 50 in
// all, with 30 seconds of refusals for more. See https://airtable.com/developers/web/api/rate-limits.
func Airtable() Provider {
	return Provider{
		Name: "airtable", Hosts: []string{"api.airtable.com"},
		// A base's id comes first in the path, but for its schema and its webhooks.
		Counter:  func(req *http.Request) string { return cmp.Or(segmentAfter(req, "bases"), segmentAfter(req, "v0")) },
		KeyLimit: Limit{Calls: 50, Per: time.Second}, CounterLimit: Limit{Calls: 5, Per: time.Second},
		Read: func(resp *http.Response, r *quota.Report) {
			if resp.StatusCode == http.StatusTooManyRequests && !r.RetryAfter.Known {
				r.RetryAfter = quota.Delay{In: 30 * time.Second, Step: time.Second, Known: true}
			}
		},
	}
}

// Xero describes Xero's API: 60 requests a minute and 5 at once for each organisation.
// See https://developer.xero.com/faq/limits.
func Xero() Provider {
	return Provider{
		Name: "xero", Hosts: []string{"api.xero.com"},
		Counter:      func(req *http.Request) string { return req.Header.Get("Xero-Tenant-Id") },
		CounterLimit: Limit{Calls: 60, Per: time.Minute, AtOnce: 5},
		Read: func(resp *http.Response, r *quota.Report) {
			add := func(name, header string, length time.Duration) {
				if left, err := strconv.Atoi(resp.Header.Get(header)); err == nil {
					r.Windows = append(r.Windows, quota.Window{Name: name, Remaining: quota.Count{N: left, Known: true}, Length: length})
				}
			}
			add("day", "X-DayLimit-Remaining", 24*time.Hour)
			if resp.StatusCode == http.StatusTooManyRequests { // It shows the refusal to be for the whole organisation.
				add("minute", "X-MinLimit-Remaining", time.Minute)
			}
		},
	}
}

// OpenAI describes OpenAI's API: requests and tokens for each model.
// See https://developers.openai.com/api/docs/guides/rate-limits.
func OpenAI() Provider {
	return Provider{Name: "openai", Hosts: []string{"api.openai.com"}, Models: true}
}

// AzureOpenAI describes OpenAI's API on Azure, which counts each deployment.
// See https://learn.microsoft.com/azure/foundry-classic/openai/how-to/quota.
func AzureOpenAI() Provider {
	return Provider{
		Name: "azure-openai", Hosts: []string{"*.openai.azure.com"}, Models: true,
		Counter: func(req *http.Request) string { return segmentAfter(req, "deployments") },
	}
}

// Anthropic describes Anthropic's API: requests, input tokens and output tokens for
// each model. See https://platform.claude.com/docs/en/api/rate-limits.
func Anthropic() Provider {
	return Provider{Name: "anthropic", Hosts: []string{"api.anthropic.com"}, Models: true}
}

// Shopify describes Shopify's Admin API: a bucket of requests for REST, in a header,
// and one of points for GraphQL, in the body. See https://shopify.dev/docs/api/usage/limits
// and https://shopify.dev/docs/api/admin-rest/usage/rate-limits.
func Shopify() Provider {
	isGraphQL := func(req *http.Request) bool { return req != nil && strings.HasSuffix(req.URL.Path, "/graphql.json") }
	return Provider{
		Name: "shopify", Hosts: []string{"*.myshopify.com"},
		Counter: func(req *http.Request) string {
			if isGraphQL(req) {
				return "graphql"
			}
			return "rest"
		},
		Read: func(resp *http.Response, r *quota.Report) {
			const refillSeconds = 20 // 40 at 2 a second, and ten times both on the Plus plan
			var used, size float64
			if _, err := fmt.Sscanf(resp.Header.Get("X-Shopify-Shop-Api-Call-Limit"), "%f/%f", &used, &size); err == nil {
				addBucket(r, quota.Requests, size, size-used, size/refillSeconds)
			}
		},
		WantsBody: func(resp *http.Response) bool { return isGraphQL(resp.Request) },
		ReadBody: func(_ *http.Response, body []byte, r *quota.Report) {
			_, status, found := bytes.CutLast(body, []byte(`"throttleStatus":`)) // The data before it need not be decoded.
			var b struct{ MaximumAvailable, CurrentlyAvailable, RestoreRate float64 }
			if found && json.NewDecoder(bytes.NewReader(status)).Decode(&b) == nil {
				addBucket(r, quota.Weight, b.MaximumAvailable, b.CurrentlyAvailable, b.RestoreRate)
			}
		},
	}
}

// addBucket adds a bucket that regains so much each second.
func addBucket(r *quota.Report, unit quota.Unit, size, left, rate float64) {
	if size > 0 && rate > 0 {
		r.Windows = append(r.Windows, quota.Window{
			Unit: unit, Limit: quota.Count{N: int(size), Known: true}, Remaining: quota.Count{N: int(left), Known: true},
			Reset: quota.Delay{In: time.Duration((size - left) / rate * float64(time.Second)), Step: time.Millisecond, Known: true},
		})
	}
}

// segmentAfter returns the segment of a request's path that follows the given one.
func segmentAfter(req *http.Request, segment string) string {
	_, rest, _ := strings.Cut(req.URL.Path, "/"+segment+"/")
	next, _, _ := strings.Cut(rest, "/")
	return next
}
