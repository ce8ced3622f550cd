package crowd_test

import (
	"flag"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/throng-sim/throng/gameplay/motion"
	"github.com/throng-sim/throng/shard/space"
	"github.com/throng-sim/throng/throngtest"
)

var plot = flag.String("plot", "", "write the curve of speed and density to this SVG `file`")

// weidmann is the speed that Weidmann's fit gives for a density.
func weidmann(density float64) float64 {
	return max(1.34*(1-math.Exp(-1.913*(1/density-1/5.4))), 0)
}

type sample struct{ density, speed float64 }

// measure fills a one-way corridor, and samples a stretch of it on both sides of the border, from the
// 4th to the 8th second. By then the crowd has spread out, and the thinning at its ends is still far away.
func measure(t *testing.T, density float64) sample {
	const width, length, stretch = 4, 44, 12
	w := fast(t, streams+fmt.Sprintf(`
tick_rate: 15
lanes: {width: %d, lines: [{points: [[24, 50], [68, 50]], one_way: true}, {points: [[68, 50], [99, 50]], one_way: true, name: exit}]}
spawn: [{template: east, count: %d, in: {box: {min: [24, 48.2], max: [68, 51.8]}}}]
`, width, int(density*width*length)), "state_trees.east.states.go.tasks.0.walk.to=[99, 50]")
	w.Step(60)
	var count, speeds float64
	const samples = 20
	for range samples {
		w.Step(3)
		for e, at := range throngtest.All[space.Position](w) {
			if math.Abs(at.X-50) <= stretch/2 {
				count, speeds = count+1, speeds+throngtest.Get[motion.Velocity](w, e).X
			}
		}
	}
	return sample{count / samples / (width * stretch), speeds / count}
}

func TestSpeedFallsAsDensityRises(t *testing.T) {
	densities := []float64{0.2, 1, 2, 3, 5.4}
	if *plot != "" {
		densities = []float64{0.1, 0.3, 0.6, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.4}
	}
	var curve []sample
	for i, density := range densities {
		s := measure(t, density)
		t.Logf("%.2f a square metre: %.2f m/s, Weidmann %.2f", s.density, s.speed, weidmann(s.density))
		if i > 0 && s.speed >= curve[i-1].speed && *plot == "" || math.Abs(s.speed-weidmann(s.density)) > 0.2 {
			t.Errorf("the speed does not fall, or is more than 0.2 m/s from Weidmann's")
		}
		curve = append(curve, s)
	}
	if *plot != "" {
		if err := os.WriteFile(*plot, []byte(draw(curve)), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func draw(curve []sample) string {
	var svg strings.Builder
	line := func(format string, args ...any) { fmt.Fprintf(&svg, format+"\n", args...) }
	x := func(density float64) float64 { return 60 + 90*density }
	y := func(speed float64) float64 { return 320 - 200*speed }
	line(`<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 630 375" font-family="sans-serif" font-size="13">`)
	line(`<title>Walking speed against density</title><rect width="630" height="375" fill="white"/>`)
	for d := 0.0; d <= 6; d++ {
		line(`<path d="M%.0f 20V320" stroke="#ddd"/><text x="%[1].0f" y="338" text-anchor="middle">%.0f</text>`, x(d), d)
	}
	for v := 0.0; v <= 1.5; v += 0.25 {
		line(`<path d="M60 %.0fH600" stroke="#ddd"/><text x="52" y="%.0f" text-anchor="end">%.2f</text>`, y(v), y(v)+4, v)
	}
	line(`<text x="330" y="363" text-anchor="middle">people per square metre</text>`)
	line(`<text transform="translate(15 170) rotate(-90)" text-anchor="middle">metres a second</text>`)
	var reference, measured []string
	for i := 1; i <= 108; i++ {
		reference = append(reference, fmt.Sprintf("%.1f,%.1f", x(float64(i)/20), y(weidmann(float64(i)/20))))
	}
	for _, s := range curve {
		measured = append(measured, fmt.Sprintf("%.1f,%.1f", x(s.density), y(s.speed)))
		line(`<circle cx="%.1f" cy="%.1f" r="4" fill="#0b62c4"/>`, x(s.density), y(s.speed))
	}
	line(`<polyline points="%s" fill="none" stroke="#555" stroke-width="2" stroke-dasharray="6 4"/>`, strings.Join(reference, " "))
	line(`<polyline points="%s" fill="none" stroke="#0b62c4" stroke-width="2"/>`, strings.Join(measured, " "))
	line(`<path d="M440 45h30" stroke="#0b62c4" stroke-width="2"/><text x="478" y="49">Throng</text>`)
	line(`<path d="M440 62h30" stroke="#555" stroke-width="2" stroke-dasharray="6 4"/><text x="478" y="66">Weidmann</text></svg>`)
	return svg.String()
}
