package client

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"slices"

	"github.com/headroom/headroom/internal/keyring"
	"github.com/headroom/headroom/quota"
)

// settings are a Config with its defaults filled in. They never change.
type settings struct {
	Config
	keys *keyring.Ring
	// presets are the user's and then the built-in ones.
	presets []Provider
}

func (c *Config) shareOf(b *quota.Budget) keyring.Share {
	return keyring.Share{Budget: capped(b), Reserve: max(0, cmp.Or(b.Reserve, c.Budget.Reserve, defaultReserve))}
}

func newSettings(config Config) *settings {
	s := &settings{Config: config}
	if s.Base == nil {
		s.Base = http.DefaultTransport
	}
	s.MaxWait, s.MaxQueue = cmp.Or(s.MaxWait, defaultMaxWait), cmp.Or(s.MaxQueue, defaultMaxQueue)
	s.Hosts, s.Backoff.Statuses = slices.Clone(s.Hosts), slices.Clone(s.Backoff.Statuses)
	s.Provider.Lanes, s.presets = slices.Clone(s.Provider.Lanes), slices.Concat(s.Presets, presets)
	var keys []keyring.Key
	for _, k := range s.Keys {
		keys = append(keys, keyring.Key{Name: k.Name, Secret: k.secret(), Account: k.Account, ByName: k.ByName, Share: s.shareOf(&k.Budget)})
	}
	s.keys = keyring.New(keys)
	return s
}

// capped returns b if it has a cap, and otherwise nil.
func capped(b *quota.Budget) *quota.Budget {
	if *b == (quota.Budget{Reserve: b.Reserve, Streams: b.Streams}) {
		return nil
	}
	return b
}

// Reconfigure changes keys, budgets and policy while calls run. Counts, spending
// and waiting calls are kept. Base, Store, Logger and OnEvent stay as they are
// where config leaves them nil. Every other field is replaced, so one that is left
// unset goes back to its default.
//
// If config is invalid, nothing changes, and the error names the field. The Store,
// Provider.SharedCount and the Account of a listed key cannot be changed.
func (t *Transport) Reconfigure(config Config) error {
	t.reconfiguring.Lock()
	defer t.reconfiguring.Unlock()
	old := t.settings.Load()
	if err := cmp.Or(config.validate(), old.checkChange(&config)); err != nil {
		return fmt.Errorf("headroom: invalid Config: %w", err)
	}
	if config.Base == nil {
		config.Base = old.Base
	}
	if config.OnEvent == nil {
		config.OnEvent = old.OnEvent
	}
	config.Store, config.Logger = old.Store, cmp.Or(config.Logger, old.Logger)
	t.settings.Store(newSettings(config))
	t.gate.Revise("")
	return nil
}

// checkChange returns an error if next would move counts that are in use.
func (s *settings) checkChange(next *Config) error {
	if next.Store != nil && (reflect.TypeOf(next.Store) != reflect.TypeOf(s.Store) || reflect.ValueOf(next.Store).Comparable() && next.Store != s.Store) {
		return errors.New("Store cannot change: leave it nil, or make a new transport")
	}
	if next.Provider.SharedCount != s.Provider.SharedCount {
		return errors.New("Provider.SharedCount cannot change: make a new transport")
	}
	for i, k := range next.Keys {
		if old := s.keys.Named(k.Name); old != nil && old.Account != k.Account {
			return fmt.Errorf("Keys[%d].Account of key %q cannot change from %q: give the key a new name", i, k.Name, old.Account)
		}
	}
	return nil
}

// Forget drops what servers have said of the named key, on every host, so that its
// next call goes at once and learns the limits afresh. Use it after a plan's upgrade.
// The name is as [Transport.Status] shows it. The key's budget stays as it is.
func (t *Transport) Forget(key string) { t.gate.Forget(key) }
