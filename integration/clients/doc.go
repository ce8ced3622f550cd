// Package clients holds the one suite that the Go, JavaScript and C# clients all pass, against a cluster of real processes.
//
// The test owns the cluster, the story and every check. Each client has a driver in testdata, which is built
// outside the checkout with the types that "coordinator generate" writes. A driver's arguments are the player's key,
// a backend's token and the nodes' addresses. It admits the player, and renews the session for each connection.
// Its first token lasts three seconds. Then it reads commands and writes lines, whose words are divided by spaces:
//
//	move DX    send the input "move"
//	echo       send the input "func", with the values of the constant echoed
//	show       write "shown FRAGMENT | GLOBAL"
//	leave      end the session
//
//	token                                               it has fetched a token
//	frame TICK FULL APPLIED NODE ENTITY X STEPS INVIEW  after that frame's refusals and events
//	refused SEQUENCE CODE MESSAGE
//	event PAYLOAD
//	closed REASON                                       its last line
package clients
