package sdks

import (
	"context"
	"net/http"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/google/go-github/v94/github"
	"github.com/openai/openai-go/v4"
	openaioption "github.com/openai/openai-go/v4/option"
	"github.com/slack-go/slack"
	"github.com/stripe/stripe-go/v87"
	"golang.org/x/oauth2"
	"google.golang.org/api/drive/v3"
	googleoption "google.golang.org/api/option"

	"github.com/headroom/headroom/client"
)

// A recipe's c comes from client.New(client.Config{}).

// GitHub turns off go-github's own check, which would fail a call that can wait.
func GitHub(c *http.Client, token string) (*github.Client, error) {
	return github.NewClient(github.WithTransport(c.Transport), github.WithAuthToken(token), github.WithDisableRateLimitCheck())
}

// Slack turns on slack-go's retries, for a call that is refused twice. They wrap
// the HTTP client, so they come after it.
func Slack(c *http.Client, token string) *slack.Client {
	return slack.New(token, slack.OptionHTTPClient(c), slack.OptionRetry(3))
}

// Stripe keeps stripe-go's retries.
func Stripe(c *http.Client, key string) *stripe.Client {
	return stripe.NewClient(key, stripe.WithBackends(stripe.NewBackends(c)))
}

// Drive makes a client of its own, since Google's add no credential to one that
// they are given. It signs in Base, after the wait, so that no token expires in
// the queue. base can be nil.
func Drive(ctx context.Context, tokens oauth2.TokenSource, base http.RoundTripper) (*drive.Service, error) {
	c, err := client.New(client.Config{
		Base:    &oauth2.Transport{Source: tokens, Base: base},
		KeyName: func(*http.Request) string { return "oauth" },
	})
	if err != nil {
		return nil, err
	}
	return drive.NewService(ctx, googleoption.WithHTTPClient(c))
}

// OpenAI keeps the SDK's retries: they resend a POST after a 500, and headroom does not.
func OpenAI(c *http.Client, key string) openai.Client {
	return openai.NewClient(openaioption.WithHTTPClient(c), openaioption.WithAPIKey(key))
}

// Anthropic keeps the SDK's retries, for the same reason as [OpenAI].
func Anthropic(c *http.Client, key string) anthropic.Client {
	return anthropic.NewClient(anthropicoption.WithHTTPClient(c), anthropicoption.WithAPIKey(key))
}
