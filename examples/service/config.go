package main

import (
	"bytes"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/quota"
)

//go:embed config.yaml
var builtInConfig []byte

// A configFile is the file as it is written.
type configFile struct {
	Budget   quota.Budget `yaml:"budget"`
	Keys     []keyEntry   `yaml:"keys"`
	Users    string       `yaml:"users"`
	Backfill string       `yaml:"backfill"`
}

// A keyEntry is a [client.Key] that has no place for a secret, so that the file
// is safe to commit.
type keyEntry struct {
	Name      string       `yaml:"name"`
	SecretEnv string       `yaml:"secret_env"`
	Account   string       `yaml:"account"`
	Budget    quota.Budget `yaml:"budget"`
}

// A config is the file with its secrets looked up.
type config struct {
	client          client.Config
	users, backfill client.Key
}

// loadConfig reads the file at path, or the built-in one if path is empty.
func loadConfig(path string) (config, error) {
	if path == "" {
		// The fake API accepts any secret, so the demo needs no set-up.
		return parseConfig(builtInConfig, func(string) string { return rand.Text() })
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return config{}, err
	}
	c, err := parseConfig(text, os.Getenv)
	if err != nil {
		return config{}, fmt.Errorf("%s: %w", path, err)
	}
	return c, nil
}

func parseConfig(text []byte, getenv func(string) string) (config, error) {
	file, err := decode(text)
	if err != nil {
		return config{}, err
	}
	c := config{client: client.Config{Budget: file.Budget}}
	byName := map[string]client.Key{}
	for _, entry := range file.Keys {
		key := client.Key{Name: entry.Name, Account: entry.Account, Budget: entry.Budget}
		key.Secret = strings.TrimSpace(getenv(entry.SecretEnv))
		if key.Secret == "" {
			return config{}, fmt.Errorf("key %q: secret_env is %q, and that environment variable is unset or empty", key.Name, entry.SecretEnv)
		}
		c.client.Keys, byName[key.Name] = append(c.client.Keys, key), key
	}
	find := func(field, name string) client.Key {
		key, found := byName[name]
		if !found {
			err = fmt.Errorf("%s is %q: want the name of one of the keys, %q", field, name, slices.Sorted(maps.Keys(byName)))
		}
		return key
	}
	c.users, c.backfill = find("users", file.Users), find("backfill", file.Backfill)
	return c, err
}

// decode reads YAML, and so JSON. It ignores nothing, because a cap that is
// misspelt or overlooked would be no cap.
func decode(text []byte) (configFile, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	decoder.KnownFields(true)
	var file configFile
	if err := decoder.Decode(&file); errors.Is(err, io.EOF) {
		return file, errors.New("the file is empty")
	} else if err != nil {
		return file, err
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return file, errors.New("there is more after the first document: want only one")
	}
	return file, nil
}
