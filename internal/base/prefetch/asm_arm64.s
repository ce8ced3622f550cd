//go:build !purego

#include "textflag.h"

// func line(address uintptr)
TEXT ·line(SB), NOSPLIT, $0-8
	MOVD address+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET

// func lines(from, to uintptr)
TEXT ·lines(SB), NOSPLIT, $0-16
	MOVD from+0(FP), R0
	MOVD to+8(FP), R1

next:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  next
	RET

// func pair(first, second uintptr)
TEXT ·pair(SB), NOSPLIT, $0-16
	MOVD first+0(FP), R0
	MOVD second+8(FP), R1
	PRFM (R0), PLDL1KEEP
	PRFM (R1), PLDL1KEEP
	RET
