package conf

// The colours in which the gameplay packages draw on the inspector's map.
const (
	RouteColor  = 0x53d2ee
	GoalColor   = 0xff8fe0
	OpenColor   = 0x3fbf7f
	ClosedColor = 0xf0525f
)
