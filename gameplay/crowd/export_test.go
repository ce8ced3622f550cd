package crowd

// SwitchInput is the value of the input "crowd.switch".
type SwitchInput = switchInput
