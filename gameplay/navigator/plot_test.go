package navigator_test

import (
	"flag"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/throng-sim/throng/ecs"
)

var plots = flag.String("plots", "", "a folder to draw the manual's pictures into")

type xy struct{ x, y float64 }

type series struct {
	name   string
	points []xy
}

func (e evacuation) curve(name string) series {
	s := series{name: name}
	for i := 0; i < len(e.seconds); i += 10 {
		s.points = append(s.points, xy{e.seconds[i], float64(i + 1)})
	}
	return s
}

var colours = []string{"#1f6fb5", "#c2571a"}

// picture is an SVG whose origin is 50 pixels from its lower left corner.
type picture struct {
	strings.Builder
	scale xy
}

func (p *picture) line(points []xy, colour string, width float64) {
	fmt.Fprintf(p, `<polyline fill="none" stroke="%s" stroke-width="%v" points="`, colour, width)
	for _, at := range points {
		fmt.Fprintf(p, "%.0f,%.0f ", 50+at.x*p.scale.x, 250-at.y*p.scale.y)
	}
	p.WriteString("\"/>\n")
}

func (p *picture) text(x, y float64, anchor, colour string, text any) {
	fmt.Fprintf(p, "<text x=\"%.0f\" y=\"%.0f\" text-anchor=\"%s\" fill=\"%s\">%v</text>\n", x, y, anchor, colour, text)
}

func (p *picture) save(t *testing.T, name string) {
	t.Helper()
	if *plots == "" {
		return
	}
	svg := `<svg xmlns="http://www.w3.org/2000/svg" width="400" height="300" font-family="sans-serif" font-size="12">` + "\n" +
		`<rect width="400" height="300" fill="white"/>` + "\n" + p.String() + "</svg>\n"
	if err := os.WriteFile(filepath.Join(*plots, "navigator-"+name+".svg"), []byte(svg), 0o600); err != nil {
		t.Fatal(err)
	}
}

// ticks returns a round step, and how many of them cover a value.
func ticks(most float64) (step, count float64) {
	for _, factor := range []float64{0.2, 0.5, 1, 2} {
		if step = factor * math.Pow(10, math.Floor(math.Log10(most))); most/step <= 6 {
			break
		}
	}
	return step, math.Ceil(most / step)
}

func plot(t *testing.T, name, across, up string, all ...series) {
	t.Helper()
	var most xy
	for _, s := range all {
		for _, at := range s.points {
			most = xy{max(most.x, at.x), max(most.y, at.y)}
		}
	}
	stepX, countX := ticks(most.x)
	stepY, countY := ticks(most.y)
	p := &picture{scale: xy{330 / (stepX * countX), 220 / (stepY * countY)}}
	for i := 0.0; i <= countX; i++ {
		p.text(50+i*330/countX, 266, "middle", "black", fmt.Sprintf("%.4g", i*stepX))
	}
	for i := 0.0; i <= countY; i++ {
		p.line([]xy{{0, i * stepY}, {stepX * countX, i * stepY}}, "#ddd", 1)
		p.text(44, 254-i*220/countY, "end", "black", fmt.Sprintf("%.4g", i*stepY))
	}
	p.text(215, 288, "middle", "black", across)
	p.text(10, 18, "start", "black", up)
	for i, s := range all {
		p.line(s.points, colours[i], 2)
		p.text(float64(300+80*i), 18, "end", colours[i], s.name)
	}
	p.save(t, name)
}

func plotTracks(t *testing.T, name string, walls []xy, tracks map[ecs.Entity][]xy) {
	t.Helper()
	p := &picture{scale: xy{19, 19}}
	for _, e := range slices.Sorted(maps.Keys(tracks)) {
		p.line(tracks[e], colours[0], 0.5)
	}
	p.line(walls, "black", 2)
	p.save(t, name)
}
