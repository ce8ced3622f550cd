//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// There is no fused multiply-add here, so the distances are those of the portable twin to the last bit.

// INSIDE sets a bit of mask for each of the four items at an offset from item CX that is inside.
#define INSIDE(offset, mask) \
	VMOVUPD   offset(SI)(CX*8), Y3 \
	VMOVUPD   offset(DI)(CX*8), Y4 \
	VSUBPD    Y0, Y3, Y3           \
	VSUBPD    Y1, Y4, Y4           \
	VMULPD    Y3, Y3, Y3           \
	VMULPD    Y4, Y4, Y4           \
	VADDPD    Y4, Y3, Y3           \
	VCMPPD    $0x12, Y2, Y3, Y3    \
	VMOVMSKPD Y3, mask

// func collectAVX2(c *Circle, hits *Hits, setBits *[256][8]byte) int
TEXT ·collectAVX2(SB), NOSPLIT, $0-32
	MOVQ         c+0(FP), R8
	MOVQ         hits+8(FP), R9
	MOVQ         setBits+16(FP), R10
	MOVQ         Circle_Coordinates(R8), DI
	MOVQ         Coordinates_X(DI), SI
	MOVQ         Coordinates_Y(DI), DI
	VBROADCASTSD Circle_X(R8), Y0
	VBROADCASTSD Circle_Y(R8), Y1
	VBROADCASTSD Circle_Limit(R8), Y2
	MOVQ         Circle_strip(R8), R11
	MOVQ         Circle_from(R8), CX
	MOVQ         Circle_end(R8), DX
	XORQ         AX, AX
	CMPQ         CX, DX
	JLT          block

strip:
	MOVQ    (Circle_Window+Window_Width)(R8), BX
	ADDQ    R11, BX
	CMPQ    BX, (Circle_Window+Window_Starts+8)(R8)
	JGE     done
	MOVQ    (Circle_Window+Window_Starts)(R8), R12
	MOVLQSX (R12)(R11*4), CX
	MOVLQSX (R12)(BX*4), DX
	ADDQ    (Circle_Window+Window_Step)(R8), R11

	// An empty strip takes one block too, which finds nothing and spares a branch.
block:
	INSIDE(0, BX)
	INSIDE(32, R12)
	SHLL         $4, R12
	ORL          R12, BX
	MOVQ         DX, R12
	SUBQ         CX, R12
	MOVQ         $8, R13
	CMPQ         R12, R13
	CMOVQGT      R13, R12
	BZHIL        R12, BX, BX
	VMOVD        CX, X4
	VPBROADCASTD X4, Y4
	VPMOVZXBD    (R10)(BX*8), Y3
	VPADDD       Y4, Y3, Y3
	VMOVDQU      Y3, (R9)(AX*4)
	POPCNTL      BX, BX
	ADDQ         BX, AX
	ADDQ         $8, CX
	CMPQ         AX, $(128-8)
	JGT          done
	CMPQ         CX, DX
	JLT          block
	JMP          strip

done:
	MOVQ R11, Circle_strip(R8)
	MOVQ CX, Circle_from(R8)
	MOVQ DX, Circle_end(R8)
	VZEROUPPER
	MOVQ AX, ret+24(FP)
	RET
