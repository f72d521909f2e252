package sdks_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/google/go-github/v94/github"
	"github.com/googleapis/gax-go/v2"
	"github.com/openai/openai-go/v4"
	openaioption "github.com/openai/openai-go/v4/option"
	"github.com/slack-go/slack"
	"github.com/stripe/stripe-go/v87"
	"golang.org/x/oauth2"
	"google.golang.org/api/drive/v3"
	googleoption "google.golang.org/api/option"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/bench"
	"github.com/headroom/headroom/internal/bench/sdks"
	"github.com/headroom/headroom/quota/quotatest"
)

// TestMain keeps the SDKs from the addresses and credentials of whoever runs it.
func TestMain(m *testing.M) {
	os.Clearenv()
	os.Setenv("ANTHROPIC_API_KEY", bench.Key) // Without one, the SDK looks for profiles on disk.
	http.DefaultTransport = bench.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
		panic("an SDK went around its HTTP client, to " + req.URL.Host)
	})
	stripe.DefaultLeveledLogger = &stripe.LeveledLogger{Level: stripe.LevelNull}
	m.Run()
}

// A way is how an SDK is set up.
type way string

const (
	own       way = "SDK alone"
	recipe    way = "headroom"
	noRetries way = "headroom, SDK's retries off"
)

var ways = []way{own, recipe, noRetries}

// over returns the HTTP client that the SDK is given.
func (w way) over(api http.RoundTripper) *http.Client {
	if w != own {
		api = bench.Headroom(client.Config{}).Over(api)
	}
	return &http.Client{Transport: api}
}

var trace = flag.Bool("trace", false, "print each response that a recipe gets")

func (w way) traced(api http.RoundTripper) http.RoundTripper {
	if *trace && w == recipe {
		return bench.Trace(string(w), api)
	}
	return api
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// getIssue has go-github, when alone, sleep until a reset. It has no other retries.
func getIssue(w way, base http.RoundTripper) bench.Task {
	c := w.over(base)
	gh := must(sdks.GitHub(c, bench.Key))
	if w == own {
		gh = must(github.NewClient(github.WithTransport(c.Transport), github.WithAuthToken(bench.Key)))
	}
	return func(ctx context.Context, i int) error {
		if w == own {
			ctx = context.WithValue(ctx, github.SleepUntilPrimaryRateLimitResetWhenRateLimited, true)
		}
		_, _, err := gh.Issues.Get(ctx, "octocat", "hello", i)
		return err
	}
}

func newSlack(w way, c *http.Client) *slack.Client {
	if w == noRetries {
		return slack.New(bench.Key, slack.OptionHTTPClient(c))
	}
	return sdks.Slack(c, bench.Key)
}

func readHistory(w way, base http.RoundTripper) bench.Task {
	api := newSlack(w, w.over(base))
	return func(ctx context.Context, i int) error {
		_, err := api.GetConversationHistoryContext(ctx, &slack.GetConversationHistoryParameters{ChannelID: fmt.Sprint("C", i)})
		return err
	}
}

func postMessage(w way, base http.RoundTripper) bench.Task {
	const channels = 4
	api := newSlack(w, w.over(base))
	return func(ctx context.Context, i int) error {
		_, _, err := api.PostMessageContext(ctx, fmt.Sprint("C", i%channels), slack.MsgOptionText("hello", false))
		return err
	}
}

func updateCustomer(w way, base http.RoundTripper) bench.Task {
	c := w.over(base)
	api := sdks.Stripe(c, bench.Key)
	if w == noRetries {
		api = stripe.NewClient(bench.Key, stripe.WithBackends(&stripe.Backends{
			API: stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{HTTPClient: c, MaxNetworkRetries: stripe.Int64(0)}),
		}))
	}
	return func(ctx context.Context, i int) error {
		_, err := api.V1Customers.Update(ctx, fmt.Sprintf("cus_Nf%012d", i), &stripe.CustomerUpdateParams{Name: stripe.String("Ada")})
		return err
	}
}

// briefTokens are as near their end as oauth2 lets a token come before it gets
// another. Each is the time at which it expires, for [fakeDrive] to check.
type briefTokens struct{}

func (briefTokens) Token() (*oauth2.Token, error) {
	return &oauth2.Token{AccessToken: time.Now().Add(10 * time.Second).Format(time.RFC3339)}, nil
}

// listFiles gives Google's client, when alone, the backoff that Drive's page asks
// for. It has no retries of its own.
func listFiles(w way, base http.RoundTripper) bench.Task {
	api := must(sdks.Drive(context.Background(), briefTokens{}, base))
	var options []gax.CallOption
	if w == own {
		signed := &http.Client{Transport: &oauth2.Transport{Source: briefTokens{}, Base: base}}
		api = must(drive.NewService(context.Background(), googleoption.WithHTTPClient(signed)))
		options = append(options, gax.WithRetry(func() gax.Retryer {
			return gax.OnHTTPCodes(gax.Backoff{Initial: time.Second, Max: 32 * time.Second},
				http.StatusForbidden, http.StatusTooManyRequests, http.StatusInternalServerError)
		}))
	}
	return func(ctx context.Context, i int) error {
		return gax.Invoke(ctx, func(ctx context.Context, _ gax.CallSettings) error {
			_, err := api.Files.List().PageToken(fmt.Sprint(i)).Context(ctx).Do()
			return err
		}, options...)
	}
}

// checked fails a call whose answer, as the SDK read it, is not what its usage says.
func checked(answer string, tokens int64) error {
	if tokens == 0 || int64(quotatest.CountTokens(answer)) != tokens {
		return errors.New("the answer and its usage disagree")
	}
	return nil
}

func askOpenAI(w way, base http.RoundTripper) bench.Asker {
	api := sdks.OpenAI(w.over(base), bench.Key)
	var options []openaioption.RequestOption
	if w == noRetries {
		options = append(options, openaioption.WithMaxRetries(0))
	}
	return func(ctx context.Context, chat bench.Chat) error {
		params := openai.ChatCompletionNewParams{
			Model: "large", MaxCompletionTokens: openai.Int(int64(chat.MaxTokens)),
			Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(chat.Prompt)},
		}
		check := func(reply *openai.ChatCompletion, err error) error {
			if err != nil {
				return err
			}
			return checked(reply.Choices[0].Message.Content, reply.Usage.CompletionTokens)
		}
		if !chat.Stream {
			return check(api.Chat.Completions.New(ctx, params, options...))
		}
		params.StreamOptions.IncludeUsage = openai.Bool(true)
		stream := api.Chat.Completions.NewStreaming(ctx, params, options...)
		defer stream.Close()
		var reply openai.ChatCompletionAccumulator
		for stream.Next() {
			reply.AddChunk(stream.Current())
		}
		return check(&reply.ChatCompletion, stream.Err())
	}
}

func askAnthropic(w way, base http.RoundTripper) bench.Asker {
	api := sdks.Anthropic(w.over(base), bench.Key)
	var options []anthropicoption.RequestOption
	if w == noRetries {
		options = append(options, anthropicoption.WithMaxRetries(0))
	}
	return func(ctx context.Context, chat bench.Chat) error {
		params := anthropic.MessageNewParams{
			Model: "large", MaxTokens: int64(chat.MaxTokens),
			Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(chat.Prompt))},
		}
		check := func(reply *anthropic.Message, err error) error {
			if err != nil {
				return err
			}
			return checked(reply.Content[0].Text, reply.Usage.OutputTokens)
		}
		if !chat.Stream {
			return check(api.Messages.New(ctx, params, options...))
		}
		stream := api.Messages.NewStreaming(ctx, params, options...)
		defer stream.Close()
		var reply anthropic.Message
		for stream.Next() {
			if err := reply.Accumulate(stream.Current()); err != nil {
				return err
			}
		}
		return check(&reply, stream.Err())
	}
}
