// Package chart draws the result of a replay: demand and capacity above, and
// the demand that went unserved below.
package chart

import (
	"fmt"
	"image/color"
	"io"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	_ "gonum.org/v1/plot/vg/vgimg" // png
	_ "gonum.org/v1/plot/vg/vgsvg" // svg

	"github.com/fleetkit/fleetkit"
	"github.com/fleetkit/fleetkit/scaling/replay"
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
	if !slices.Contains([]Format{"", PNG, SVG}, f) {
		return fleetkit.Invalid("Format", "%q is not png or svg", string(f))
	}
	return nil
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

// Write draws the chart. In a long replay each point stands for several
// minutes: their mean above, and their worst below, so that no unserved minute
// is lost from sight.
func Write(w io.Writer, result *replay.Result, format Format) error {
	if err := format.Validate(); err != nil {
		return err
	}
	if format == "" {
		format = PNG
	}
	if len(result.Minutes) == 0 {
		return fleetkit.Invalid("Minutes", "the result is empty")
	}
	v := view{Result: result, step: (len(result.Minutes) + maxPoints - 1) / maxPoints}
	upper, lower := v.capacityPanel(), v.unservedPanel()

	image, err := draw.NewFormattedCanvas(width, height, string(format))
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

// view is a result seen step minutes at a time. X is in minutes from its start.
type view struct {
	*replay.Result
	step int
}

// points reduces each step of the result to its mean or, if worst, its highest.
func (v view) points(worst bool, value func(replay.Minute) int) plotter.XYs {
	var points plotter.XYs
	for group := range slices.Chunk(v.Minutes, v.step) {
		sum, most := 0.0, 0
		for _, m := range group {
			sum, most = sum+float64(value(m)), max(most, value(m))
		}
		point := plotter.XY{X: float64(len(points) * v.step), Y: sum / float64(len(group))}
		if worst {
			point.Y = float64(most)
		}
		points = append(points, point)
	}
	return append(points, plotter.XY{X: float64(len(v.Minutes)), Y: points[len(points)-1].Y})
}

func area(points plotter.XYs, fill color.Color) *plotter.Line {
	return &plotter.Line{XYs: points, FillColor: fill, StepStyle: plotter.PostStep}
}

func (v view) capacityPanel() *plot.Plot {
	paid := area(v.points(false, func(m replay.Minute) int { return m.Ready + m.Booting }), bootingColor)
	ready := area(v.points(false, func(m replay.Minute) int { return m.Ready }), readyColor)
	demand := &plotter.Line{
		XYs:       v.points(false, func(m replay.Minute) int { return m.Demand }),
		LineStyle: draw.LineStyle{Color: demandColor, Width: 1},
	}

	p := v.panel(1.25, paid, ready, demand)
	p.Title.Text = fmt.Sprintf("%.3f%% of demand unserved, %.1f%% waste, %.0f launches a day", v.Unserved, v.Waste, v.LaunchesPerDay)
	p.Title.Padding = margin
	p.Y.Label.Text = v.label("sessions", "mean")
	p.Legend.Top, p.Legend.Left, p.Legend.XOffs = true, true, margin
	p.Legend.Add("demand", demand)
	p.Legend.Add("ready", ready)
	p.Legend.Add("booting", paid)
	return p
}

func (v view) unservedPanel() *plot.Plot {
	p := v.panel(1.1, area(v.points(true, replay.Minute.Unserved), unservedColor))
	p.Y.Label.Text = v.label("unserved", "worst")
	p.X.Label.Text = fmt.Sprintf("from %s; demand went unserved in %d of the %d minutes counted",
		v.Start.Format("2 January 2006, 15:04 MST"), v.ShortMinutes, len(v.Minutes)-v.Learning)
	if v.Learning > 0 {
		p.X.Label.Text += "; the grey learning period is not counted"
	}
	p.X.Label.Padding = margin / 2
	return p
}

func (v view) label(what, reduction string) string {
	if v.step == 1 {
		return what
	}
	return fmt.Sprintf("%s\n%s of %d min", what, reduction, v.step)
}

// panel returns a plot of the lines over the shaded learning period. Its
// top is headroom times the highest point.
func (v view) panel(headroom float64, lines ...*plotter.Line) *plot.Plot {
	top := 4.0
	for _, line := range lines {
		_, _, _, highest := line.DataRange()
		top = max(top, highest*headroom)
	}
	p := plot.New()
	learning := area(plotter.XYs{{X: 0, Y: top}, {X: float64(v.Learning), Y: top}}, learningColor)
	grid := plotter.NewGrid()
	grid.Vertical.Color, grid.Horizontal.Color = color.Gray{Y: 0xdd}, color.Gray{Y: 0xdd}
	p.Add(learning, grid)
	for _, line := range lines {
		p.Add(line)
	}
	p.X.Min, p.X.Max, p.Y.Min, p.Y.Max = 0, float64(len(v.Minutes)), 0, top
	p.X.Padding, p.Y.Padding = 0, 0
	p.X.Tick.Marker, p.Y.Tick.Marker = timeTicks{v.Start}, countTicks{}
	for _, style := range []*draw.TextStyle{
		&p.Title.TextStyle, &p.Legend.TextStyle, &p.X.Label.TextStyle, &p.Y.Label.TextStyle, &p.X.Tick.Label, &p.Y.Tick.Label,
	} {
		style.Font.Variant, style.Font.Size = "Sans", 10
	}
	p.Title.TextStyle.Font.Size = 13
	return p
}
