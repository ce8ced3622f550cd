//go:build !purego

#include "textflag.h"

// PAIR sets Y to all ones if the two points at offset are inside. The comparisons are the
// ordered ones, >= and <, so NaN is outside, as in Box.Contains.
#define PAIR(offset, X, Y) \
	VMOVUPD     offset(SI), X           \
	VINSERTF128 $1, offset+24(SI), Y, Y \
	VCMPPD      $0x1D, Y0, Y, Y6        \
	VCMPPD      $0x11, Y1, Y, Y         \
	VANDPD      Y6, Y, Y

// func skipInsideAVX2(points []Point, box *Box) int
TEXT ·skipInsideAVX2(SB), NOSPLIT, $0-40
	MOVQ           points_base+0(FP), SI
	MOVQ           points_len+8(FP), CX
	MOVQ           box+24(FP), DX
	VBROADCASTF128 (DX), Y0              // MinX, MinY, twice
	VBROADCASTF128 16(DX), Y1            // MaxX, MaxY, twice
	ANDQ           $-8, CX
	XORQ           AX, AX

block:
	CMPQ      AX, CX
	JGE       done
	PAIR(0, X2, Y2)
	PAIR(48, X3, Y3)
	PAIR(96, X4, Y4)
	PAIR(144, X5, Y5)
	VANDPD    Y3, Y2, Y2
	VANDPD    Y5, Y4, Y4
	VANDPD    Y4, Y2, Y2

	// These loads have all eight Zs. A sum less itself is NaN unless it is finite.
	VMOVUPD   16(SI), Y3
	VMOVUPD   64(SI), Y4
	VADDPD    112(SI), Y3, Y3
	VADDPD    160(SI), Y4, Y4
	VADDPD    Y4, Y3, Y3
	VSUBPD    Y3, Y3, Y3
	VCMPPD    $0x07, Y3, Y3, Y3
	VANDPD    Y3, Y2, Y2
	VMOVMSKPD Y2, BX
	CMPL      BX, $15
	JNE       done
	ADDQ      $192, SI
	ADDQ      $8, AX
	JMP       block

done:
	VZEROUPPER
	MOVQ AX, ret+32(FP)
	RET
