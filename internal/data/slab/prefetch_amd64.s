#include "textflag.h"

// func prefetch(p unsafe.Pointer)
TEXT ·prefetch(SB), NOSPLIT, $0-8
	MOVQ p+0(FP), AX
	PREFETCHT0 (AX)
	RET

// func prefetchExtents(extents []extent)
TEXT ·prefetchExtents(SB), NOSPLIT, $0-24
	MOVQ extents_base+0(FP), SI
	MOVQ extents_len+8(FP), CX
	TESTQ CX, CX
	JEQ  done

extent:
	MOVQ (SI), AX
	MOVQ 8(SI), BX

line:
	PREFETCHT0 (AX)
	ADDQ $64, AX
	CMPQ AX, BX
	JCS  line
	PREFETCHT0 (BX)
	ADDQ $16, SI
	DECQ CX
	JNE  extent

done:
	RET
