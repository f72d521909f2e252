package client

import (
	"net/http"
	"time"

	"github.com/headroom/headroom/internal/credential"
	"github.com/headroom/headroom/internal/dialect"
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
		Name: "github", Hosts: []string{"api.github.com"}, KeyLimit: Limit{AtOnce: 100}, Read: dialect.GitHub,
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
		Credential: dialect.DiscordToken, Counter: dialect.DiscordBucket, Read: dialect.Discord,
	}
}

// Airtable describes Airtable's API: 5 requests a second for each base and 50 in
// all, with 30 seconds of refusals for more. See https://airtable.com/developers/web/api/rate-limits.
func Airtable() Provider {
	return Provider{
		Name: "airtable", Hosts: []string{"api.airtable.com"},
		KeyLimit: Limit{Calls: 50, Per: time.Second}, CounterLimit: Limit{Calls: 5, Per: time.Second},
		Counter: dialect.AirtableBase, Read: dialect.Airtable,
	}
}

// Xero describes Xero's API: 60 requests a minute and 5 at once for each organisation.
// See https://developer.xero.com/faq/limits.
func Xero() Provider {
	return Provider{
		Name: "xero", Hosts: []string{"api.xero.com"},
		Counter:      func(req *http.Request) string { return req.Header.Get("Xero-Tenant-Id") },
		CounterLimit: Limit{Calls: 60, Per: time.Minute, AtOnce: 5},
		Read:         dialect.Xero,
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
		Counter: func(req *http.Request) string { return dialect.SegmentAfter(req, "deployments") },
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
	return Provider{
		Name: "shopify", Hosts: []string{"*.myshopify.com"},
		Counter: dialect.ShopifyBucket, Read: dialect.ShopifyREST, WantsBody: dialect.IsShopifyGraphQL, ReadBody: dialect.ShopifyGraphQL,
	}
}
