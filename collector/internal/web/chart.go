package web

import (
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/outrigger-io/outrigger/collector/internal/api/wire"
)

// Charts are drawn in a square of this side, which the page stretches. Their
// labels are HTML, so that text keeps its size on any screen.
const side = 1000.0

const (
	sparkBars = 30
	barFill   = 0.72
)

// chart is a set of SVG paths, which the stylesheet colours by class.
type chart struct {
	Label  string
	Paths  []shape
	Hovers []band
	Y, X   []string // evenly spaced, from the top and from the left
	Empty  bool
}

type shape struct{ Class, D string }

// band is a vertical strip, with what to say when it is pointed at.
type band struct {
	X, Width    float64
	Class, Text string
}

// stack draws a bar for each point, its layers from the bottom up.
func stack(points []wire.Point, top float64, classes []string, layers func(wire.Point) []int64) []shape {
	paths := make([]strings.Builder, len(classes))
	step := side / float64(len(points))
	for i, point := range points {
		y := side
		for layer, value := range layers(point) {
			if height := float64(value) / top * side; height > 0 {
				y -= height
				fmt.Fprintf(&paths[layer], "M%.1f %.1fh%.1fv%.1fh%.1fz", (float64(i)+(1-barFill)/2)*step, y, barFill*step, height, -barFill*step)
			}
		}
	}
	shapes := make([]shape, len(classes))
	for i, class := range classes {
		shapes[i] = shape{"bars " + class, paths[i].String()}
	}
	return shapes
}

func trafficChart(series wire.Series) chart {
	c := frameChart(series, "Calls over time", func(p wire.Point) string {
		return fmt.Sprintf("%s calls, %s failed, %s failed fast, %s retries", count(p.Calls), count(p.Errors-p.FastFails), count(p.FastFails), count(p.Retries))
	})
	top := c.scale(series, func(p wire.Point) float64 { return float64(p.Calls + p.Retries) }, func(v float64) string { return compact(int64(v)) })
	c.Paths = stack(series.Points, top, []string{"calm", "bad", "warn", "info"}, func(p wire.Point) []int64 {
		return []int64{p.Calls - p.Errors, p.Errors - p.FastFails, p.FastFails, p.Retries}
	})
	return c
}

func latencyChart(series wire.Series) chart {
	c := frameChart(series, "Latency over time", func(p wire.Point) string {
		return fmt.Sprintf("p50 %s, p95 %s, p99 %s", millis(p.P50MS), millis(p.P95MS), millis(p.P99MS))
	})
	top := c.scale(series, func(p wire.Point) float64 { return p.P99MS }, millis)
	c.Y[len(c.Y)-1] = "0"
	c.Paths = []shape{
		{"line warn", line(series.Points, top, func(p wire.Point) float64 { return p.P99MS })},
		{"line info", line(series.Points, top, func(p wire.Point) float64 { return p.P95MS })},
		{"line calm", line(series.Points, top, func(p wire.Point) float64 { return p.P50MS })},
	}
	return c
}

// line leaves a gap where nothing was measured. A point alone shows as a dot.
func line(points []wire.Point, top float64, value func(wire.Point) float64) string {
	var d strings.Builder
	joined := false
	for i, point := range points {
		v := value(point)
		x, y := (float64(i)+0.5)*side/float64(len(points)), side-v/top*side
		if v > 0 && joined {
			fmt.Fprintf(&d, "L%.1f %.1f", x, y)
		} else if v > 0 {
			fmt.Fprintf(&d, "M%.1f %.1fh0.1", x, y)
		}
		joined = v > 0
	}
	return d.String()
}

func sparkline(series wire.Series) chart {
	group := max(1, (len(series.Points)+sparkBars/2)/sparkBars)
	points, top := make([]wire.Point, (len(series.Points)+group-1)/group), int64(1)
	for i, point := range series.Points {
		// Grouped from the newest, so that only the oldest bar may be short of points.
		bar := &points[len(points)-1-(len(series.Points)-1-i)/group]
		bar.Calls += point.Calls
		bar.Errors += point.Errors
		top = max(top, bar.Calls)
	}
	return chart{Paths: stack(points, float64(top), []string{"calm", "bad"}, func(p wire.Point) []int64 { return []int64{p.Calls - p.Errors, p.Errors} })}
}

func frameChart(series wire.Series, label string, describe func(wire.Point) string) chart {
	c, n := chart{Label: label}, len(series.Points)
	if n == 0 {
		return c
	}
	c.X = timeAxis(series.Points[0].Time, series.Points[n-1].Time.Add(time.Duration(series.StepSeconds)*time.Second))
	for i, point := range series.Points {
		c.Hovers = append(c.Hovers, band{X: float64(i) * side / float64(n), Width: side / float64(n), Text: point.Time.UTC().Format("Jan 2 15:04 MST: ") + describe(point)})
	}
	return c
}

// scale labels the Y axis, and returns its top: a round number whose half is whole.
func (c *chart) scale(series wire.Series, value func(wire.Point) float64, format func(float64) string) float64 {
	most := 0.0
	for _, point := range series.Points {
		most = max(most, value(point))
	}
	c.Empty = most == 0
	unit := math.Pow(10, math.Floor(math.Log10(max(most/2, 1))))
	top := 2 * unit * max(1, math.Ceil(most/2/unit))
	c.Y = []string{format(top), format(top / 2), format(0)}
	return top
}

func timeAxis(from, to time.Time) []string {
	layout := "15:04"
	if to.Sub(from) > 48*time.Hour {
		layout = "Jan 2"
	}
	labels := make([]string, 5)
	for i := range labels {
		labels[i] = from.Add(to.Sub(from) / 4 * time.Duration(i)).UTC().Format(layout)
	}
	return labels
}
