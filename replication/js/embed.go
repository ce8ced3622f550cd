// Package js holds the JavaScript client, for a node to serve to browsers.
package js

import "embed"

// FS holds the client's ES modules. The entry point is index.js.
//
//go:embed *.js
var FS embed.FS
