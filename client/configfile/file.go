package configfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/headroom/headroom/client"
)

// A File is a config file with its secrets looked up.
type File struct {
	// Config has the keys and budgets. Its other fields are for the caller to set.
	Config client.Config
	// Users and Backfill are the keys to send on behalf of users and for batch
	// work. Where the file names none, each is its only key, or else zero.
	Users, Backfill client.Key
}

// Load reads the file at path, and takes its secrets from getenv, such as [os.Getenv].
func Load(path string, getenv func(string) string) (File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return File{}, err
	}
	file, err := Parse(text, getenv)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

// Parse is [Load] for text that is already in memory.
func Parse(text []byte, getenv func(string) string) (File, error) {
	root, err := onlyDocument(text)
	if err != nil {
		return File{}, err
	}
	var file File
	var users, backfill field
	keys := keyring{getenv: getenv}
	err = field{name: "the file", line: root.Line, value: root}.read(readers{
		"budget":      budgetInto(&file.Config.Budget),
		"each_key":    budgetInto(&file.Config.EachKey),
		"each_tenant": budgetInto(&file.Config.EachTenant),
		"offline":     budgetInto(&file.Config.Offline),
		"keys":        keys.read,
		"users":       keep(&users),
		"backfill":    keep(&backfill),
	})
	if err != nil {
		return File{}, err
	}
	file.Config.Keys = keys.all
	if file.Users, err = keys.find(users); err != nil {
		return File{}, err
	}
	if file.Backfill, err = keys.find(backfill); err != nil {
		return File{}, err
	}
	return file, nil
}

func onlyDocument(text []byte) (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	var root *yaml.Node
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			// More likely caught in the middle of a save than meant to lift every cap.
			return nil, errors.New("the file is empty: write {} for no keys and no budgets")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fmt.Errorf("%s: write YAML that is indented with spaces, or JSON, in UTF-8", strings.TrimPrefix(err.Error(), "yaml: "))
		case isBlank(document.Content[0]):
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document starts here: write only one", document.Line)
		default:
			root = document.Content[0]
		}
	}
}
