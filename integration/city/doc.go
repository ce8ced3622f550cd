// Package city tests the city demo, and with it the gameplay kit, on a cluster of real processes.
package city
