// Package chart draws the result of a replay: demand and capacity above, and
// below the demand that went unserved, or how long jobs waited.
package chart

import (
	"cmp"
	"fmt"
	"image/color"
	"io"
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	_ "gonum.org/v1/plot/vg/vgimg" // png
	_ "gonum.org/v1/plot/vg/vgsvg" // svg

	"github.com/fleetkit/fleetkit/internal/check"
)

// Format is a kind of image file.
type Format string

// The formats. The zero value means PNG.
const (
	PNG Format = "png"
	SVG Format = "svg"
)

// Validate reports an unknown format as a *fleetkit.FieldError.
func (f Format) Validate() error {
	return check.That(slices.Contains([]Format{"", PNG, SVG}, f), "Format", "%q is not png or svg", string(f))
}

const (
	width, height = 14 * vg.Inch, 6 * vg.Inch
	margin        = 3 * vg.Millimeter
	// maxPoints is about one point to two pixels.
	maxPoints = 720
)

var (
	demandColor   = color.RGBA{R: 0x17, G: 0x3f, B: 0x6e, A: 0xff}
	readyColor    = color.RGBA{R: 0xb4, G: 0xd3, B: 0xee, A: 0xff}
	bootingColor  = color.RGBA{R: 0xf4, G: 0xc8, B: 0x7c, A: 0xff}
	unservedColor = color.RGBA{R: 0xc6, G: 0x28, B: 0x28, A: 0xff}
	learningColor = color.Gray{Y: 0xee}
)

// figure is what is drawn. Each list has a value for each minute from start.
type figure struct {
	start time.Time
	// learning is the minutes that the figures leave out.
	learning float64
	// The upper panel shows the means of these.
	demand, ready, paid []float64
	// The lower panel shows the highest of missed, and a line at limit if that is set.
	missed []float64
	limit  float64

	title, missedLabel, caption string
}

func (f figure) write(w io.Writer, format Format) error {
	if err := cmp.Or(format.Validate(), check.That(len(f.demand) > 0, "result", "is empty")); err != nil {
		return err
	}
	upper, lower := f.capacityPanel(), f.missedPanel()
	image, err := draw.NewFormattedCanvas(width, height, string(cmp.Or(format, PNG)))
	if err != nil {
		return err
	}
	page := draw.New(image)
	page.SetColor(color.White)
	page.Fill(page.Path())
	page = draw.Crop(page, margin, -3*margin, margin, -margin)
	top, bottom := draw.Crop(page, 0, 0, height*0.28, 0), draw.Crop(page, 0, 0, 0, -height*0.69)

	// The panels' labels differ in width; their time axes must not.
	shift := upper.DataCanvas(top).Min.X - lower.DataCanvas(bottom).Min.X
	upper.Draw(draw.Crop(top, max(-shift, 0), 0, 0, 0))
	lower.Draw(draw.Crop(bottom, max(shift, 0), 0, 0, 0))
	_, err = image.WriteTo(w)
	return err
}

// step returns the minutes that a point stands for.
func (f figure) step() int { return (len(f.demand) + maxPoints - 1) / maxPoints }

func mean(values []float64) float64 { return floats.Sum(values) / float64(len(values)) }

// unit returns the minutes in one unit of the time axis, so that round numbers
// of them are round times.
func (f figure) unit() float64 {
	switch minutes := len(f.demand); {
	case minutes > 4*24*60:
		return 24 * 60
	case minutes > 4*60:
		return 60
	}
	return 1
}

func (f figure) midnight() time.Time {
	year, month, day := f.start.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, f.start.Location())
}

// x returns a minute's place on the time axis, which counts from midnight.
func (f figure) x(minute float64) float64 {
	return (f.start.Sub(f.midnight()).Minutes() + minute) / f.unit()
}

func (f figure) points(values []float64, reduce func([]float64) float64) (points plotter.XYs) {
	for group := range slices.Chunk(values, f.step()) {
		points = append(points, plotter.XY{X: f.x(float64(len(points) * f.step())), Y: reduce(group)})
	}
	return append(points, plotter.XY{X: f.x(float64(len(values))), Y: points[len(points)-1].Y})
}

func area(points plotter.XYs, fill color.Color) *plotter.Line {
	return &plotter.Line{XYs: points, FillColor: fill, StepStyle: plotter.PostStep}
}

func line(points plotter.XYs) *plotter.Line {
	return &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: demandColor, Width: 1}}
}

func (f figure) capacityPanel() *plot.Plot {
	paid, ready := area(f.points(f.paid, mean), bootingColor), area(f.points(f.ready, mean), readyColor)
	demand := line(f.points(f.demand, mean))
	p := f.panel(1.25, paid, ready, demand)
	p.Title.Text, p.Title.Padding = f.title, margin
	p.Y.Label.Text = f.label("sessions", "mean")
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs = true, true, margin
	p.Legend.Add("demand", demand)
	p.Legend.Add("ready", ready)
	p.Legend.Add("booting", paid)
	return p
}

func (f figure) missedPanel() *plot.Plot {
	lines := []*plotter.Line{area(f.points(f.missed, slices.Max), unservedColor)}
	if f.limit > 0 {
		lines = append(lines, line(plotter.XYs{{X: f.x(0), Y: f.limit}, {X: f.x(float64(len(f.missed))), Y: f.limit}}))
	}
	p := f.panel(1.1, lines...)
	p.Y.Label.Text = f.label(f.missedLabel, "worst")
	p.X.Label.Text = fmt.Sprintf("from %s; %s", f.start.Format("2 January 2006, 15:04 MST"), f.caption)
	if f.learning > 0 {
		p.X.Label.Text += "; the grey learning period is not counted"
	}
	p.X.Label.Padding = margin / 2
	return p
}

func (f figure) label(what, reduction string) string {
	if f.step() == 1 {
		return what
	}
	return fmt.Sprintf("%s\n%s of %d min", what, reduction, f.step())
}

// timeTicks marks whole units of the axis. The default ticks may fall at half a day.
func (f figure) timeTicks() plot.TimeTicks {
	first, last := f.x(0), f.x(float64(len(f.demand)))
	var ticks plot.ConstantTicks
	for x := math.Ceil(first); x <= last; x += math.Ceil((last - first) / 12) {
		ticks = append(ticks, plot.Tick{Value: x, Label: "to be formatted"})
	}
	layouts := map[float64]string{1: "15:04", 60: "Mon 15:04", 24 * 60: "Mon 2 Jan"}
	return plot.TimeTicks{Ticker: ticks, Format: layouts[f.unit()], Time: func(x float64) time.Time {
		if f.unit() == 24*60 {
			return f.midnight().AddDate(0, 0, int(x))
		}
		return f.midnight().Add(time.Duration(x*f.unit()) * time.Minute)
	}}
}

// panel returns a plot of the lines over the shaded learning period. Its
// top is headroom times the highest point.
func (f figure) panel(headroom float64, lines ...*plotter.Line) *plot.Plot {
	top := 4.0
	for _, line := range lines {
		_, _, _, highest := line.DataRange()
		top = max(top, highest*headroom)
	}
	p := plot.New()
	learning := area(plotter.XYs{{X: f.x(0), Y: top}, {X: f.x(f.learning), Y: top}}, learningColor)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 0xdd}, color.Gray{Y: 0xdd}
	p.Add(learning, grid)
	for _, line := range lines {
		p.Add(line)
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = f.x(0), f.x(float64(len(f.demand))), 0, top
	p.X.Padding, p.Y.Padding = 0, 0
	p.X.Tick.Marker = f.timeTicks()
	for _, style := range []*draw.TextStyle{
		&p.Title.TextStyle, &p.Legend.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label,
	} {
		style.Font.Variant, style.Font.Size = "Sans", 10
	}
	p.Title.TextStyle.Font.Size = 13
	return p
}
