package chart_test

import (
	"bytes"
	"flag"
	"fmt"
	"image/color"
	"math"
	"net/http"
	"os"
	"strconv"
	"sync"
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
	limit         = 60
	width, height = 640, 300
)

var job = bench.Job{Calls: 270, Workers: 32}

// The background is clear, and these stand out on both white and black.
var (
	ink    = color.NRGBA{0x76, 0x80, 0x8c, 0xff}
	blue   = color.NRGBA{0x2f, 0x81, 0xf7, 0xff}
	orange = color.NRGBA{0xdb, 0x6d, 0x28, 0xff}
)

// A run is what the server told one client, over the seconds of a job.
type run struct {
	name          string
	left, refused plotter.XYs
	counts        quotatest.Counts
	bench.Outcome
}

func record(t *testing.T, c bench.Client) run {
	r := run{name: c.Name, left: plotter.XYs{{Y: limit}}, refused: plotter.XYs{{}}}
	synctest.Test(t, func(t *testing.T) {
		server := quotatest.Loso(quotatest.Config{Limit: limit, Latency: time.Second, Jitter: time.Second, Seed: 1})
		var mu sync.Mutex
		began := time.Now()
		r.Outcome = job.Run(t.Context(), c.Over(bench.RoundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := server.RoundTrip(req)
			if err != nil {
				return nil, err
			}
			mu.Lock()
			defer mu.Unlock()
			now := time.Since(began).Seconds()
			r.refused = step(r.refused, now, server.Counts().Refused)
			if left, err := strconv.Atoi(resp.Header.Get("X-RateLimit-Remaining")); err == nil {
				r.left = step(r.left, now, left)
			}
			return resp, nil
		})), "https://api.example.com")
		r.counts = server.Counts()
	})
	r.refused = append(r.refused, plotter.XY{X: r.Took.Seconds(), Y: float64(r.counts.Refused)})
	return r
}

// step adds a value to a series. It keeps one point for each half second, which
// is about a pixel, and none where nothing changed.
func step(series plotter.XYs, seconds float64, value int) plotter.XYs {
	point, last := plotter.XY{X: math.Ceil(2*seconds) / 2, Y: float64(value)}, series[len(series)-1]
	if point.Y == last.Y || point.X == last.X {
		return series
	}
	return append(series, point)
}

func panel(title, yLabel string, top, end float64, series plotter.XYs, tint color.Color) (*plot.Plot, error) {
	line, err := plotter.NewLine(series)
	if err != nil {
		return nil, err
	}
	line.StepStyle, line.Color, line.Width = plotter.PostStep, tint, 1.5
	p := plot.New()
	p.Add(line)
	p.BackgroundColor = nil
	p.Title.Text, p.Title.TextStyle.Color, p.Title.Padding = title, tint, 8
	p.Y.Label.Text, p.Y.Min, p.Y.Max = yLabel, 0, top
	p.X.Min, p.X.Max = 0, end
	p.X.Tick.Marker = every(60, end)
	p.Y.Tick.Marker = every(limit/2, top)
	for _, axis := range []*plot.Axis{&p.X, &p.Y} {
		axis.Color, axis.Tick.Color, axis.Tick.Label.Color, axis.Label.TextStyle.Color = ink, ink, ink, ink
	}
	return p, nil
}

func every(gap int, most float64) (ticks plot.ConstantTicks) {
	for at := 0; float64(at) <= most; at += gap {
		ticks = append(ticks, plot.Tick{Value: float64(at), Label: strconv.Itoa(at)})
	}
	return ticks
}

// render draws a column for each run, on the same scales.
func render(ours, theirs run) ([]byte, error) {
	plot.DefaultFont = font.Font{Typeface: "Liberation", Variant: "Sans"}
	end := max(ours.Took, theirs.Took).Seconds()
	most := float64(max(ours.counts.Refused, theirs.counts.Refused))
	panels := make([][]*plot.Plot, 2)
	for i, r := range []run{ours, theirs} {
		tint := []color.Color{blue, orange}[i]
		title := fmt.Sprintf("%s: %d calls, %.0f s, %d refused", r.name, r.counts.Served, r.Took.Seconds(), r.counts.Refused)
		left, err := panel(title, "quota left", limit, end, r.left, tint)
		if err != nil {
			return nil, err
		}
		refused, err := panel("", "429s so far", most, end, r.refused, tint)
		if err != nil {
			return nil, err
		}
		refused.X.Label.Text = "seconds"
		panels[0], panels[1] = append(panels[0], left), append(panels[1], refused)
	}
	canvas := vgsvg.New(width, height)
	tiles := draw.Tiles{Rows: 2, Cols: 2, PadX: 24, PadY: 14, PadTop: 4, PadBottom: 4, PadLeft: 4, PadRight: 8}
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
	if ours.Failed > 0 || ours.counts.Refused > 0 || theirs.counts.Refused == 0 {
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
