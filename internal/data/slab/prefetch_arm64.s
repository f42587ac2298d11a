#include "textflag.h"

// func prefetch(p unsafe.Pointer)
TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVD p+0(FP), R0
	PRFM (R0), PLDL1KEEP
	RET

// func prefetchExtents(extents []extent)
TEXT ·prefetchExtents(SB), NOSPLIT, $0-24
	MOVD extents_base+0(FP), R2
	MOVD extents_len+8(FP), R3
	CBZ  R3, done

extent:
	LDP.P 16(R2), (R0, R1)

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	CMP  R1, R0
	BLO  line
	PRFM (R1), PLDL1KEEP
	SUB  $1, R3
	CBNZ R3, extent

done:
	RET
