package quota_test

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/headroom/headroom/quota"
)

func TestBudgetIsReadAsItIsWritten(t *testing.T) {
	for _, want := range []quota.Budget{{}, {PerDay: 5, PerSecond: 0.5, Reserve: -1, Cost: quota.Caps{PerMinute: 1, PerMonth: 9}}} {
		var fromJSON, fromYAML quota.Budget
		asJSON, _ := json.Marshal(want)
		asYAML, _ := yaml.Marshal(want)
		if err := errors.Join(json.Unmarshal(asJSON, &fromJSON), yaml.Unmarshal(asYAML, &fromYAML)); err != nil || fromJSON != want || fromYAML != want {
			t.Errorf("%s came back as %+v and %+v: %v", asJSON, fromJSON, fromYAML, err)
		}
	}
}

func TestCapThatWouldBeLostIsAnError(t *testing.T) {
	for text, want := range map[string]string{
		"per_day:": `"per_day" is blank: write a number`, "per_hour: 5\r\nper_day: ~\r\n": `"per_day" is blank`,
		"per_second: null": `"per_second" is blank`, "cost:": `"cost" is blank: write a cap`, "cost:\n  per_day:": `"cost.per_day" is blank`,
		"per_day: 5.000": "want a whole number", "cost: {per_day: 0.5}": "cost.per_day is", "cost: {per_day: 010}": "cost.per_day is",
		"cost: {per_dya: 1}": "per_dya",
	} {
		decoder := yaml.NewDecoder(strings.NewReader(text))
		decoder.KnownFields(true)
		if err := decoder.Decode(new(quota.Budget)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("YAML %q: error = %v, want %q", text, err, want)
		}
	}
	for text, want := range map[string]string{
		`{"per_day":null}`: `"per_day" is blank`, `{"cost":{"per_day":null}}`: `"cost.per_day" is blank`, `{"cost":null}`: `"cost" is blank`,
		`{"per_dya":1}`: "per_dya", `{"cost":{"per_second":1}}`: "per_second", `{"cost":{"per_day":0.5}}`: "per_day",
	} {
		if err := json.Unmarshal([]byte(text), new(quota.Budget)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("JSON %s: error = %v, want %q", text, err, want)
		}
	}
}

func TestValidateNamesACapOnCost(t *testing.T) {
	for field, caps := range map[string]quota.Caps{"PerMinute": {PerMinute: -1}, "PerHour": {PerHour: -1}, "PerDay": {PerDay: -1}, "PerMonth": {PerMonth: -1}} {
		if err := (quota.Budget{Cost: caps}).Validate(); err == nil || !strings.HasPrefix(err.Error(), "Cost."+field) {
			t.Errorf("error = %v, want one that names Cost.%s", err, field)
		}
	}
}

func TestLimitErrorShowsItsTenantAndCause(t *testing.T) {
	err := &quota.LimitError{Key: "main", Tenant: "a\nb", Reason: quota.ReasonStore, Err: io.EOF}
	const want = `headroom: key "main": tenant "a\nb": the budget cannot be checked since the store is away: EOF`
	if err.Error() != want || !errors.Is(err, io.EOF) {
		t.Errorf("got %q with cause %v", err, err.Unwrap())
	}
}
