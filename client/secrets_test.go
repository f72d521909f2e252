package client_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

// secretCore is the part of theSecret that is the same however it is escaped.
const (
	secretCore = "Zq81xVw3"
	theSecret  = "sk/" + secretCore + "+="
)

func wantNoSecret(t *testing.T, text string) {
	t.Helper()
	if text == "" || strings.Contains(text, secretCore) {
		t.Errorf("want text without the secret, got:\n%s", text)
	}
}

// showEverything has a server and a base transport quote the secret in every
// kind of failure, and returns all that the transport then shows.
func showEverything(t *testing.T, sign signing, keys []client.Key) string {
	t.Helper()
	var shown strings.Builder
	quoted := `{"error":{"code":"` + theSecret + `","message":"bad key ` + theSecret + `"}}`
	broken := roundTripFunc(func(req *http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("proxy: %s refused %s", req.URL, theSecret)
	})
	c := newCaller(t, client.Config{
		Keys: keys, Budget: quota.Budget{PerDay: 9},
		Base: newScript(broken, broken, broken, broken, broken, answerWith(401).withBody(quoted),
			answerWith(400).withBody("bad key "+theSecret), answerWith(429).withBody(quoted)),
		Logger:  slog.New(slog.NewTextHandler(&shown, &slog.HandlerOptions{Level: slog.LevelDebug})),
		OnEvent: func(e client.Event) { fmt.Fprintf(&shown, "%+v\n", e) },
	})
	for range 5 {
		err := c.getSigned(sign, theSecret).err
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err // http.Client itself puts the URL in front.
		}
		wantEqual(t, "the call failed", err != nil, true)
		fmt.Fprintf(&shown, "%+v\n%#v\n", err, c.Status())
	}
	return shown.String()
}

func TestSecretsReachNoErrorLogEventOrStatus(t *testing.T) {
	listed := []client.Key{{Name: "web", Secret: theSecret}}
	for name, sign := range usualSignings {
		runInBubble(t, name, func(t *testing.T) {
			wantNoSecret(t, showEverything(t, sign, nil))
			wantNoSecret(t, showEverything(t, sign, listed))
		})
	}
	runInBubble(t, "unusual header", func(t *testing.T) { wantNoSecret(t, showEverything(t, inHeader("X-Unusual", ""), listed)) })
}

func TestKeyPrintsAndEncodesWithoutItsSecret(t *testing.T) {
	key := client.Key{Name: "web", Secret: theSecret}
	for _, value := range []any{key, &key, []client.Key{key}, map[string]*client.Key{"a": &key}, struct{ K client.Key }{key}} {
		var shown strings.Builder
		for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%d"} {
			fmt.Fprintf(&shown, verb, value)
		}
		slog.New(slog.NewTextHandler(&shown, nil)).Info("", "key", value)
		slog.New(slog.NewJSONHandler(&shown, nil)).Info("", "key", value)
		wantEqual(t, "error", errors.Join(json.NewEncoder(&shown).Encode(value), yaml.NewEncoder(&shown).Encode(value)), nil)
		wantNoSecret(t, shown.String())
		wantEqual(t, "times that the name is shown", strings.Count(shown.String(), "web"), 10)
	}
	wantNoSecret(t, fmt.Sprintf("%+v", client.Config{Keys: []client.Key{key}}))
}

func TestEscapedSecretInAnUnusualParameterIsRedacted(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		shown := showEverything(t, inQuery("unusual"), []client.Key{{Name: "web", Secret: theSecret}})
		wantEqual(t, "times that the secret is shown", strings.Count(shown, secretCore), 0)
	})
}

func TestTransportPrintsWithoutSecrets(t *testing.T) {
	c := newCaller(t, client.Config{Base: answerWith(200), Keys: []client.Key{{Name: "web", Secret: theSecret}}})
	wantEqual(t, "times that the secret is shown", strings.Count(fmt.Sprintf("%+v", c.Transport), secretCore), 0)
}
