package redisstore

import (
	_ "embed" // for the script
	"fmt"
	"math"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/headroom/headroom/quota"
)

var (
	//go:embed swap.lua
	swapSource string
	swapHash   = redis.NewScript(swapSource).Hash()
)

// An outcome is the script's verdict, numbered as in swap.lua.
type outcome int64

const (
	done     outcome = iota // the guess was right, and the writes are made
	outdated                // the guess was wrong
	behind                  // another update has the turn
)

// A swap is one try at an update: the arguments of the script.
type swap struct {
	keys   []string
	guess  [][]byte
	writes []quota.Record // without a TTL where nothing is written
	// guessedTime is zero if the time came from Redis during this update.
	guessedTime time.Time
	turn        turn
}

// A reply is the script's result.
type reply struct {
	outcome outcome
	clock   clock
	records [][]byte // as they are now
}

func (s swap) args(command, script string) []any {
	const fixedArgs, argsPerRecord = 7, 6
	args := make([]any, 0, fixedArgs+argsPerRecord*len(s.keys))
	args = append(args, command, script, 2*len(s.keys))
	for _, key := range s.keys {
		args = append(args, key, key+turnSuffix)
	}
	earliest, latest := int64(0), int64(math.MaxInt64)
	if !s.guessedTime.IsZero() {
		earliest, latest = s.guessedTime.UnixMicro(), s.guessedTime.Add(maxClockLag).UnixMicro()
	}
	args = append(args, earliest, latest, s.turn.ticket, milliseconds(s.turn.claim))
	for i, write := range s.writes {
		args = append(args, s.guess[i] != nil, s.guess[i], milliseconds(write.TTL), write.Data)
	}
	return args
}

// milliseconds rounds up, since a record is kept for at least its TTL.
func milliseconds(d time.Duration) int64 {
	if d <= 0 {
		return 0
	}
	return (d - 1).Milliseconds() + 1
}

func (s swap) parse(cmd *redis.Cmd) (reply, error) {
	values, err := cmd.Slice()
	if err != nil {
		return reply{}, err
	}
	if len(values) != 2 && len(values) != 2+len(s.keys) {
		return reply{}, fmt.Errorf("the script returned %d values for %d records", len(values), len(s.keys))
	}
	verdict, _ := values[0].(int64)
	micros, _ := values[1].(int64)
	r := reply{
		outcome: outcome(verdict),
		clock:   clock{server: time.UnixMicro(micros), local: time.Now()},
		records: make([][]byte, len(s.keys)),
	}
	for i, value := range values[2:] {
		if data, exists := value.(string); exists {
			r.records[i] = []byte(data)
		}
	}
	if r.outcome == done {
		copy(r.records, s.guess)
		for i, write := range s.writes {
			if write.TTL > 0 {
				r.records[i] = write.Data
			}
		}
	}
	return r, nil
}
