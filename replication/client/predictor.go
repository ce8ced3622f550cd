package client

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

const (
	defaultSmoothing = 100 * time.Millisecond
	// defaultTolerance lets pass the last bits in which two machines' arithmetic may differ.
	defaultTolerance = 1e-6
)

// Prediction says how one of a player's inputs, of type I, changes a state S of the player's own entity.
type Prediction[S, I any] struct {
	// Input is the name of the player input.
	Input string
	// Read takes the state from the player's entity. It returns false if the entity has none.
	Read func(*Entity) (S, bool)
	// Step does what the simulation does for one input. It is called many times for each, so it must have no other effect.
	Step func(S, I) S
	// Position says where a state is. Corrections are measured and smoothed in that.
	Position func(S) [3]float64
	// Smoothing is how long a correction takes to fade from the drawn position. Zero is 100 ms, and less is no time.
	Smoothing time.Duration
	// Snap is the distance beyond which a correction is drawn at once, as for a teleport. Zero is no limit.
	Snap float64
	// Tolerance is the distance up to which a difference is no correction. Zero is a millionth.
	Tolerance float64
}

// Predictor shows a player's own inputs before the world has applied them. At each frame it takes
// the entity's state, and replays the inputs that the frame does not cover.
// It is for the goroutine that calls Next or Poll.
type Predictor[S, I any] struct {
	client *Client
	rules  Prediction[S, I]
	inputs []predicted[I]

	state S
	// entity is the one that the state is of, or zero while there is no state.
	entity      uint64
	corrections int

	// offset is from the state's position to the drawn one, as of drawnAt. It fades within the time left.
	offset  [3]float64
	left    time.Duration
	drawnAt time.Time
}

type predicted[I any] struct {
	sequence uint64
	value    I
}

// Predict returns a predictor, which follows the client's frames for as long as the client lasts.
func Predict[S, I any](c *Client, rules Prediction[S, I]) (*Predictor[S, I], error) {
	switch {
	case rules.Read == nil || rules.Step == nil || rules.Position == nil:
		return nil, errors.New("a prediction needs Read, Step and Position")
	case !(rules.Snap >= 0 && rules.Tolerance >= 0):
		return nil, fmt.Errorf("a prediction's Snap and Tolerance are distances, not %v and %v", rules.Snap, rules.Tolerance)
	}
	c.mu.Lock()
	_, err := c.inputType(rules.Input)
	c.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if rules.Smoothing == 0 {
		rules.Smoothing = defaultSmoothing
	}
	if rules.Tolerance == 0 {
		rules.Tolerance = defaultTolerance
	}
	p := &Predictor[S, I]{client: c, rules: rules}
	p.replay()
	c.predictors = append(c.predictors, p.reconcile)
	return p, nil
}

// Send sends the input as Client.Send does, and applies it to the state. After an error nothing has changed.
func (p *Predictor[S, I]) Send(input I) (uint64, error) {
	return p.SendAt(input, float64(p.client.mirror.Tick()))
}

// SendAt is Send with the tick that the player was drawing, as in Client.SendAt.
func (p *Predictor[S, I]) SendAt(input I, drawnTick float64) (uint64, error) {
	sequence, err := p.client.SendAt(p.rules.Input, input, drawnTick)
	if err != nil {
		return 0, err
	}
	p.inputs = append(p.inputs, predicted[I]{sequence, input})
	if p.entity != 0 {
		p.state = p.rules.Step(p.state, input)
	}
	return sequence, nil
}

// State returns the state after all inputs so far. It returns false while the mirror has none to start from.
func (p *Predictor[S, I]) State() (S, bool) { return p.state, p.entity != 0 }

// Corrections returns how many frames have put the position elsewhere than predicted.
func (p *Predictor[S, I]) Corrections() int { return p.corrections }

// Drawn returns where to draw the player: at the state's position, plus what is left of the corrections.
func (p *Predictor[S, I]) Drawn(now time.Time) (at [3]float64, ok bool) {
	if elapsed := now.Sub(p.drawnAt); elapsed > 0 {
		p.fade(elapsed)
		p.drawnAt = now
	}
	if p.entity == 0 {
		return at, false
	}
	at = p.rules.Position(p.state)
	at[0], at[1] = p.client.mirror.space.Fold(at[0]+p.offset[0], at[1]+p.offset[1])
	at[2] += p.offset[2]
	return at, true
}

func (p *Predictor[S, I]) fade(elapsed time.Duration) {
	if elapsed >= p.left {
		p.offset, p.left = [3]float64{}, 0
		return
	}
	for axis := range p.offset {
		p.offset[axis] *= float64(p.left-elapsed) / float64(p.left)
	}
	p.left -= elapsed
}

// reconcile follows a frame. When that was read, no input before firstPending was under way.
func (p *Predictor[S, I]) reconcile(f *Frame, firstPending uint64) {
	p.inputs = slices.DeleteFunc(p.inputs, func(in predicted[I]) bool {
		return in.sequence < firstPending || slices.ContainsFunc(f.Refused, func(e *Error) bool { return e.Sequence == in.sequence })
	})
	entity, before := p.entity, p.state
	p.replay()
	if entity == 0 || p.entity != entity {
		p.offset = [3]float64{}
		return
	}
	miss := p.client.mirror.step(p.rules.Position(p.state), p.rules.Position(before))
	distance := math.Hypot(math.Hypot(miss[0], miss[1]), miss[2])
	if distance <= p.rules.Tolerance {
		return
	}
	p.corrections++
	if p.rules.Smoothing < 0 || p.rules.Snap > 0 && distance > p.rules.Snap || math.IsNaN(distance) || math.IsInf(distance, 0) {
		p.offset = [3]float64{}
		return
	}
	for axis := range miss {
		p.offset[axis] += miss[axis]
	}
	p.left = p.rules.Smoothing
}

// replay works the state out from the mirror.
func (p *Predictor[S, I]) replay() {
	var none S
	p.state, p.entity = none, 0
	e := p.client.mirror.Entity(p.client.shownEntity)
	if e == nil {
		return
	}
	state, ok := p.rules.Read(e)
	if !ok {
		return
	}
	for _, in := range p.inputs {
		state = p.rules.Step(state, in.value)
	}
	p.state, p.entity = state, e.ID()
}
