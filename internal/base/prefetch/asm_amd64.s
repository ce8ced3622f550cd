//go:build !purego

#include "textflag.h"

// func line(address uintptr)
TEXT ·line(SB), NOSPLIT, $0-8
	MOVQ       address+0(FP), AX
	PREFETCHT0 (AX)
	RET

// func lines(from, to uintptr)
TEXT ·lines(SB), NOSPLIT, $0-16
	MOVQ from+0(FP), AX
	MOVQ to+8(FP), BX

next:
	PREFETCHT0 (AX)
	ADDQ       $64, AX
	CMPQ       AX, BX
	JCS        next
	RET

// func pair(first, second uintptr)
TEXT ·pair(SB), NOSPLIT, $0-16
	MOVQ       first+0(FP), AX
	MOVQ       second+8(FP), BX
	PREFETCHT0 (AX)
	PREFETCHT0 (BX)
	RET
