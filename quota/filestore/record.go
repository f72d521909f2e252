package filestore

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/headroom/headroom/quota"
)

const (
	recordSuffix = ".record"
	tempSuffix   = ".tmp"
	// formatV1 starts every record's file. A new format needs a new number.
	formatV1 = "headroom-record/1"
	// maxLabel keeps paths short enough for Windows.
	maxLabel = 40
)

// ownName matches what fileName returns, so that sweeps leave the rest alone.
var ownName = regexp.MustCompile(`^[a-z0-9_-]*-[0-9a-f]{32}$`)

// fileName returns a label for people, and a hash that keeps texts distinct.
// The label has no dots because Windows takes "nul.example" for a device.
func fileName(text string) string {
	label := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || '0' <= r && r <= '9' || r == '-' {
			return r
		}
		return '_'
	}, strings.ToLower(text[:min(len(text), maxLabel)]))
	hash := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%s-%x", label, hash[:16])
}

// readRecord returns nil if the record is absent or has expired, and the whole
// file if it cannot be understood.
func readRecord(path string, now time.Time) ([]byte, error) {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	data, expiry, ok := decode(content)
	switch {
	case !ok:
		return content, nil
	case now.After(expiry):
		return nil, nil
	}
	return data, nil
}

// writeRecords writes the records that have a TTL. It renames none until all
// are written, so that a full disk changes nothing.
func writeRecords(paths []string, records []quota.Record, now time.Time) error {
	var written []string
	for i, record := range records {
		if record.TTL <= 0 {
			continue
		}
		content := encode(record.Data, now.Add(record.TTL))
		if err := os.WriteFile(paths[i]+tempSuffix, content, fileMode); err != nil {
			return err
		}
		written = append(written, paths[i])
	}
	for _, path := range written {
		if err := os.Rename(path+tempSuffix, path); err != nil {
			return err
		}
	}
	return nil
}

func encode(data []byte, expiry time.Time) []byte {
	body := expiry.UTC().AppendFormat(nil, time.RFC3339Nano)
	body = append(append(body, '\n'), data...)
	return append(seal(body), body...)
}

func decode(content []byte) (data []byte, expiry time.Time, ok bool) {
	size := min(sealSize, len(content))
	body := content[size:]
	if !bytes.Equal(content[:size], seal(body)) {
		return nil, time.Time{}, false
	}
	line, data, found := bytes.Cut(body, []byte("\n"))
	expiry, err := time.Parse(time.RFC3339Nano, string(line))
	return data, expiry, found && err == nil
}

const sealSize = len(formatV1 + " 01234567 ")

// seal returns what precedes body in a file. The checksum covers the expiry,
// where one wrong digit would make a spent budget look like a fresh one.
func seal(body []byte) []byte {
	return fmt.Appendf(nil, "%s %08x ", formatV1, crc32.ChecksumIEEE(body))
}
