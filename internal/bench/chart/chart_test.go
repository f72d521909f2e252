package chart_test

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"image/color"
	"math"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/headroom/headroom/client"
	"github.com/headroom/headroom/internal/bench"
	"github.com/headroom/headroom/quota/quotatest"
)

var out = flag.String("out", "", "where to write the chart, from this package's directory")

const (
	limit         = 200
	origin        = "https://api.example.com"
	width, height = 640, 380
	// userGap gives users a tenth of the quota.
	userGap = 10 * time.Minute / limit
)

var job = bench.Job{Calls: 800, Workers: 32}

// The background is clear, and these stand out on both white and black.
var (
	ink    = color.NRGBA{0x76, 0x80, 0x8c, 0xff}
	blue   = color.NRGBA{0x2f, 0x81, 0xf7, 0xff}
	orange = color.NRGBA{0xdb, 0x6d, 0x28, 0xff}
)

// A run is what became of a batch and of the users beside it, over its seconds.
type run struct {
	name            string
	served, refused plotter.XYs
	users           bench.Visits
	counts          quotatest.Counts
	bench.Outcome
}

func record(t *testing.T, c bench.Client) run {
	r := run{name: c.Name, served: plotter.XYs{{}}, refused: plotter.XYs{{}}}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		var server *quotatest.Server
		server = quotatest.New(quotatest.Config{Limit: limit, Latency: 80 * time.Millisecond, Jitter: 40 * time.Millisecond, Seed: 1, OnRequest: func(e quotatest.Event) {
			now, counts := e.Time.Sub(began).Seconds(), server.Counts()
			r.served, r.refused = step(r.served, now, counts.Served), step(r.refused, now, counts.Refused)
		}})
		transport := c.Over(server)
		r.users = bench.Users(t.Context(), userGap,
			func(ctx context.Context, _ int) error { return bench.Get(ctx, transport, origin+"/user") },
			func() { r.Outcome = job.Run(client.Background(t.Context()), transport, origin) })
		r.counts = server.Counts()
	})
	r.refused = append(r.refused, plotter.XY{X: r.Took.Seconds(), Y: float64(r.counts.Refused)})
	return r
}

// waits returns when each user came, and how long the call took.
func (r run) waits() (points plotter.XYs) {
	for _, v := range r.users {
		points = append(points, plotter.XY{X: v.Began.Seconds(), Y: v.Took.Seconds()})
	}
	return points
}

// step adds a value to a series. It keeps one point for each second, which is
// about a pixel, and none where nothing changed.
func step(series plotter.XYs, seconds float64, value int) plotter.XYs {
	point, last := plotter.XY{X: math.Floor(seconds) + 1, Y: float64(value)}, series[len(series)-1]
	switch {
	case point.Y == last.Y:
		return series
	case point.X == last.X:
		series = series[:len(series)-1]
	}
	return append(series, point)
}

// A scale is an axis from zero, with a tick at each multiple of gap.
type scale struct {
	gap  int
	most float64
}

func (s scale) set(axis *plot.Axis) {
	var ticks plot.ConstantTicks
	for at := 0; float64(at) <= s.most; at += s.gap {
		ticks = append(ticks, plot.Tick{Value: float64(at), Label: strconv.Itoa(at)})
	}
	axis.Min, axis.Max, axis.Tick.Marker = 0, s.most, ticks
	axis.Color, axis.Tick.Color, axis.Tick.Label.Color, axis.Label.TextStyle.Color = ink, ink, ink, ink
}

func panel(title string, tint color.Color, x, y scale, content plot.Plotter) *plot.Plot {
	p := plot.New()
	p.Add(content)
	p.BackgroundColor = nil
	p.Title.Text, p.Title.TextStyle.Color, p.Title.Padding = title, tint, 6
	x.set(&p.X)
	y.set(&p.Y)
	return p
}

func steps(series plotter.XYs, tint color.Color) plot.Plotter {
	return &plotter.Line{XYs: series, StepStyle: plotter.PostStep, Color: tint, Width: 1.5}
}

// render draws a column for each run, on the same scales.
func render(ours, theirs run) ([]byte, error) {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	_, _, _, longest := plotter.XYRange(append(ours.waits(), theirs.waits()...))
	seconds, waits := scale{60, max(ours.Took, theirs.Took).Seconds() + 1}, scale{30, 1.1 * longest}
	served := scale{2 * limit, float64(max(ours.counts.Served, theirs.counts.Served))}
	refused := scale{limit / 2, float64(max(ours.counts.Refused, theirs.counts.Refused))}
	panels := make([][]*plot.Plot, 3)
	for i, r := range []run{ours, theirs} {
		tint := []color.Color{blue, orange}[i]
		dots := &plotter.Scatter{XYs: r.waits(), Color: tint, Radius: 1.8, Shape: draw.CircleGlyph{}}
		column := []*plot.Plot{
			panel(fmt.Sprintf("%s: users' p95 is %.1f s", r.name, r.users.P95().Seconds()), tint, seconds, waits, dots),
			panel(fmt.Sprintf("the batch of %d calls takes %.0f s", job.Calls, r.Took.Seconds()), tint, seconds, served, steps(r.served, tint)),
			panel(fmt.Sprintf("%d refused", r.counts.Refused), tint, seconds, refused, steps(r.refused, tint)),
		}
		column[len(column)-1].X.Label.Text = "seconds"
		for row, label := range []string{"user's wait (s)", "calls served", "429s"} {
			column[row].Y.Label.Text = label
			panels[row] = append(panels[row], column[row])
		}
	}
	canvas := vgsvg.New(width, height)
	tiles := draw.Tiles{Rows: len(panels), Cols: 2, PadX: 24, PadY: 14, PadTop: 4, PadBottom: 4, PadLeft: 4, PadRight: 8}
	for row, cells := range plot.Align(panels, tiles, draw.New(canvas)) {
		for column, cell := range cells {
			panels[row][column].Draw(cell)
		}
	}
	var svg bytes.Buffer
	_, err := canvas.WriteTo(&svg)
	// Few machines have the font, and a browser's own choice has serifs.
	return bytes.ReplaceAll(svg.Bytes(), []byte("Liberation Sans"), []byte("Arial,sans-serif")), err
}

func TestChart(t *testing.T) {
	ours, theirs := record(t, bench.Headroom(client.Config{})), record(t, bench.Retryable)
	if ours.Failed+ours.users.Failed() > 0 || ours.counts.Refused > 0 || theirs.counts.Refused == 0 || ours.users.P95() >= theirs.users.P95() {
		t.Fatalf("the run is not what the README says: headroom %+v, retryablehttp %+v", ours.counts, theirs.counts)
	}
	svg, err := render(ours, theirs)
	if err == nil && *out != "" {
		err = os.WriteFile(*out, svg, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
