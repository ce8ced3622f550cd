//go:build !purego

#include "textflag.h"

// An Item is 32 bytes, and starts with X and Y. There is no fused multiply-add here, so the
// distances are those of the portable twin to the last bit.

// func inCircleAVX2(items *Item, n int, x, y, limit float64) uint64
TEXT ·inCircleAVX2(SB), NOSPLIT, $0-48
	MOVQ         items+0(FP), SI
	MOVQ         n+8(FP), DX
	VBROADCASTSD x+16(FP), Y0
	VBROADCASTSD y+24(FP), Y1
	VBROADCASTSD limit+32(FP), Y2
	XORQ         AX, AX
	XORQ         CX, CX

four:
	VMOVUPD     (SI), X3
	VMOVUPD     32(SI), X4
	VINSERTF128 $1, 64(SI), Y3, Y3 // x0 y0 x2 y2
	VINSERTF128 $1, 96(SI), Y4, Y4 // x1 y1 x3 y3
	VUNPCKLPD   Y4, Y3, Y5         // x0 x1 x2 x3
	VUNPCKHPD   Y4, Y3, Y6         // y0 y1 y2 y3
	VSUBPD      Y0, Y5, Y5
	VSUBPD      Y1, Y6, Y6
	VMULPD      Y5, Y5, Y5
	VMULPD      Y6, Y6, Y6
	VADDPD      Y6, Y5, Y5
	VCMPPD      $0x12, Y2, Y5, Y5  // ordered <=
	VMOVMSKPD   Y5, BX
	SHLQ        CX, BX
	ORQ         BX, AX
	ADDQ        $128, SI
	ADDQ        $4, CX
	CMPQ        CX, DX
	JLT         four

	VZEROUPPER
	MOVQ AX, ret+40(FP)
	RET
