package conf

// UnusedSignals has the signals that a package registers only once a world uses it, and has not registered so far.
// Trees may be told to listen to them all the same.
type UnusedSignals struct{ names map[string]bool }

// Mark notes whether some signals are unused.
func (u *UnusedSignals) Mark(unused bool, names ...string) {
	if u.names == nil {
		u.names = map[string]bool{}
	}
	for _, name := range names {
		u.names[name] = unused
	}
}

// Has reports whether a signal is unused.
func (u *UnusedSignals) Has(name string) bool { return u.names[name] }
