package main

import (
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

const secret = "s3cret-token"

func load(t *testing.T, text string) (config, error) {
	t.Helper()
	t.Setenv("API_KEY", secret+"\n")
	path := filepath.Join(t.TempDir(), "config")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return loadConfig(path)
}

func TestConfigHoweverItIsSaved(t *testing.T) {
	key := client.Key{Name: "main", Secret: secret, Budget: quota.Budget{PerMinute: 50, MaxConcurrent: 8, Reserve: 0.25}}
	want := config{client.Config{Budget: quota.Budget{PerDay: 5000}, Keys: []client.Key{key}}, key, key}
	for name, text := range map[string]string{
		"YAML":         string(builtInConfig),
		"BOM and CRLF": "\ufeff" + strings.ReplaceAll(string(builtInConfig), "\n", "\r\n"),
		"JSON": `{
			"budget": {"per_day": 5000}, "users": "main", "backfill": "main",
			"keys": [{"name": "main", "secret_env": "API_KEY", "budget": {"per_minute": 50, "max_concurrent": 8, "reserve": 0.25}}]
		}`,
	} {
		if got, err := load(t, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestConfigErrorsNameTheCause(t *testing.T) {
	for _, test := range []struct{ old, new, want string }{
		{"per_minute", "per_minut", "per_minut"},
		{"per_minute", "Per_Minute", "Per_Minute"},
		{"per_minute: 50", "per_minute: many", "many"},
		{"per_minute: 50", "per_minute: 0.5", "0.5"},
		{"per_day: 5000", "per_day: 5.000", "5.000"},
		{"per_day: 5000", "per_day: 5,000", "5,000"},
		{"per_day: 5000", "per_day: 05000", "05000"},
		{"per_minute: 50", "per_minute: -1", "PerMinute"},
		{"max_concurrent", "per_minute", "already defined"},
		{"reserve: 0.25", "reserve: 25", "Reserve"},
		{"secret_env: API_KEY", "secret: " + secret, "field secret"},
		{"API_KEY", "HEADROOM_UNSET", "HEADROOM_UNSET"},
		{"users: main", "users: mian", "mian"},
		{"backfill: main", "", "backfill"},
		{"backfill: main", "backfill: main\n---\nbudget: {per_hour: 1}", "document"},
		{string(builtInConfig), "", "empty"},
	} {
		c, err := load(t, strings.Replace(string(builtInConfig), test.old, test.new, 1))
		if err == nil {
			_, err = newService(c, "https://api.test", slog.Default())
		}
		if err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), secret) {
			t.Errorf("with %q the error is %v, want one that names %q and no secret", test.new, err, test.want)
		}
	}
}
