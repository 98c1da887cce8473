package main

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
	"slices"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// writeChart charts waste against the best baseline's: a bar for each trace and boot time.
func writeChart(path string, rows []row, boots []float64, goal float64) error {
	p := plot.New()
	p.Title.Text = fmt.Sprintf("Idle and booting capacity, with a goal of %g%% served", goal)
	p.X.Label.Text = "percent of the best baseline's, at the same share served (less is better)"
	p.Legend.Top = true

	palette := []color.RGBA{{0x1f, 0x5f, 0xa8, 0xff}, {0xf0, 0xa0, 0x40, 0xff}, {0x3a, 0x9a, 0x6a, 0xff}, {0x90, 0x60, 0xb0, 0xff}}
	width := vg.Points(18 / float64(len(boots)))
	var names []string
	for i, boot := range boots {
		var values plotter.Values
		names = nil
		for _, r := range slices.Backward(rows) {
			if r.boot == boot {
				values, names = append(values, 100*r.ours.waste/r.best.waste), append(names, r.name)
			}
		}
		bars, err := plotter.NewBarChart(values, width)
		if err != nil {
			return err
		}
		bars.Horizontal, bars.Color, bars.LineStyle.Width = true, palette[i%len(palette)], 0
		bars.Offset = width * vg.Length(float64(len(boots)-1)/2-float64(i))
		p.Add(bars)
		p.Legend.Add(fmt.Sprintf("%g min boot", boot), bars)
	}
	parity, err := plotter.NewLine(plotter.XYs{{X: 100, Y: -0.5}, {X: 100, Y: float64(len(names)) - 0.5}})
	if err != nil {
		return err
	}
	parity.Dashes = []vg.Length{4, 3}
	p.Add(parity)
	p.Legend.Add("best baseline", parity)
	p.NominalY(names...)
	p.X.Max = max(p.X.Max, 100) + 28 // room for the legend
	p.X.Tick.Marker = plot.ConstantTicks{{Label: "0"}, {Value: 25, Label: "25"}, {Value: 50, Label: "50"}, {Value: 75, Label: "75"}, {Value: 100, Label: "100"}}

	const margin = 10
	image := vgimg.New(7.5*vg.Inch, vg.Points(float64(90+26*len(names))))
	p.Draw(draw.Crop(draw.New(image), margin, -margin, margin, -margin))
	var png bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: image}).WriteTo(&png); err != nil {
		return err
	}
	return os.WriteFile(path, png.Bytes(), 0o666)
}
