package client_test

import (
	"encoding/json"
	"math"
	"net/http"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/headroom/headroom/backoff"
	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

func wantInvalid(t *testing.T, config client.Config, field string) {
	t.Helper()
	c, err := client.New(config)
	if c != nil || err == nil || !strings.Contains(err.Error(), field) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("New = %v, %v; want an error that names %s and no secret", c, err, field)
	}
}

func TestInvalidConfigNamesTheField(t *testing.T) {
	keys := func(keys ...client.Key) client.Config { return client.Config{Keys: keys} }
	lanes := func(lanes ...client.Lane) client.Config {
		return client.Config{Provider: client.Provider{Lanes: lanes}}
	}
	for _, tt := range []struct {
		field  string
		config client.Config
	}{
		{"MaxQueue", client.Config{MaxQueue: -1}},
		{"AttemptTimeout", client.Config{AttemptTimeout: -1}},
		{"Hosts[0]", client.Config{Hosts: []string{""}}},
		{"Hosts[0]", client.Config{Hosts: []string{"*.test"}}},
		{"Hosts[1]", client.Config{Hosts: []string{"api.test", "https://user:hunter2@api.test/v1"}}},
		{"Backoff.First", client.Config{Backoff: backoff.Policy{First: -1}}},
		{"Provider.PerSecond", client.Config{Provider: client.Provider{PerSecond: math.NaN()}}},
		{"Provider.Burst", client.Config{Provider: client.Provider{Burst: 5}}},
		{"Provider.MaxUnauthorized", client.Config{Provider: client.Provider{MaxUnauthorized: -1}}},
		{"Provider.Lanes[0].Name", lanes(client.Lane{Max: 1})},
		{"Provider.Lanes[0].Max", lanes(client.Lane{Name: "a"})},
		{"Provider.Lanes[1].Name", lanes(client.Lane{Name: "a", Max: 1}, client.Lane{Name: "a", Max: 2})},
		{"Keys[0].Name", keys(client.Key{Secret: "hunter2"})},
		{"Keys[0].Secret", keys(client.Key{Name: "unset"})},
		{"Keys[0].Secret", keys(client.Key{Name: "blank", Secret: " \r\n"})},
		{"Keys[0].Secret", keys(client.Key{Name: "byte order mark", Secret: "\ufeffhunter2"})},
		{"Keys[1].Name", keys(client.Key{Name: "a", Secret: "hunter2"}, client.Key{Name: "a", Secret: "hunter22"})},
		{"Keys[1].Secret", keys(client.Key{Name: "a", Secret: "hunter2"}, client.Key{Name: "b", Secret: "Bearer hunter2\n"})},
	} {
		wantInvalid(t, tt.config, tt.field)
	}
}

func TestInvalidBudgetNamesTheField(t *testing.T) {
	for field, budgets := range map[string][]quota.Budget{
		"PerMinute":     {{PerMinute: -1}},
		"PerHour":       {{PerHour: -1}},
		"PerDay":        {{PerDay: -1}},
		"PerMonth":      {{PerMonth: -1}},
		"PerSecond":     {{PerSecond: -1}, {PerSecond: math.NaN()}, {PerSecond: math.Inf(1)}},
		"MaxConcurrent": {{MaxConcurrent: -1}},
		"Reserve":       {{Reserve: 1}, {Reserve: 25}, {Reserve: math.NaN()}},
	} {
		for _, b := range budgets {
			wantInvalid(t, client.Config{Budget: b}, "Budget."+field)
			wantInvalid(t, client.Config{EachKey: b}, "EachKey."+field)
			wantInvalid(t, client.Config{Keys: []client.Key{{Name: "a", Secret: "hunter2", Budget: b}}}, "Keys[0].Budget."+field)
		}
	}
}

func TestKeysDecodeFromJSONAndYAML(t *testing.T) {
	// JSON is also YAML.
	const text = `{"name": "web", "secret": "hunter2", "account": "acme", "by_name": true, "budget": {"per_minute": 1,
 "per_hour": 2, "per_day": 3, "per_month": 4, "per_second": 0.5, "max_concurrent": 6, "reserve": 0.1}}`
	want := client.Key{Name: "web", Secret: "hunter2", Account: "acme", ByName: true, Budget: quota.Budget{
		PerMinute: 1, PerHour: 2, PerDay: 3, PerMonth: 4, PerSecond: 0.5, MaxConcurrent: 6, Reserve: 0.1,
	}}
	for format, decode := range map[string]func([]byte, any) error{"JSON": json.Unmarshal, "YAML": yaml.Unmarshal} {
		var got client.Key
		wantEqual(t, format+" error", decode([]byte(text), &got), nil)
		wantEqual(t, format, got, want)
	}
}

func TestChangingAConfigAfterwardsChangesNothing(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		config := client.Config{Base: answerWith(200), Hosts: []string{"api.test"}, Keys: []client.Key{
			{Name: "web", Secret: "hunter2", Budget: quota.Budget{PerDay: 1}},
		}}
		c := newCaller(t, config)
		config.Hosts[0], config.Keys[0] = "other.test", client.Key{}
		wantEqual(t, "failed", c.export(t.Context(), 1, 2, "hunter2"), 1)
	})
}

func TestHostsApplyWhicheverSchemeComesFirst(t *testing.T) {
	inBubble(t, func(t *testing.T) {
		c := newCaller(t, client.Config{Base: answerWith(200), Hosts: []string{"api.test:443"}, Budget: quota.Budget{PerDay: 1}})
		plain := newRequest(t.Context(), http.MethodGet, "k", "/", nil)
		plain.URL.Scheme = "http"
		c.do(plain)
		wantLimit(t, c.get(t.Context(), "k", "/").err, quota.ReasonBudget, "day")
	})
}
