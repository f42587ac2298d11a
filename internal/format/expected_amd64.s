#include "go_asm.h"
#include "textflag.h"

// A load takes 32 bytes, and so may run past the end of data. That is harmless
// within the page that data ends in, since what it finds there is never used.
// R8 is the last index from which a load stays inside that page.

#define BROADCAST(byte, x) \
	MOVL   $(byte*0x01010101), AX; \
	MOVQ   AX, x;                  \
	PSHUFD $0, x, x

// SPECIAL sets a bit of r for each quote, backslash, control character and byte
// that is not ASCII. The comparison is signed, so one test finds the last two.
#define SPECIAL(address, r) \
	MOVOU    address, X0; \
	MOVO     X0, X1;      \
	MOVO     X7, X2;      \
	PCMPGTB  X0, X2;      \
	PCMPEQB  X5, X0;      \
	PCMPEQB  X6, X1;      \
	POR      X1, X0;      \
	POR      X2, X0;      \
	PMOVMSKB X0, r

// func passStrings(data []byte, i int, expected []expectedMember, captures []capture) (stop, passed int, named bool)
TEXT ·passStrings(SB), NOSPLIT, $0-97
	MOVQ data_base+0(FP), SI
	MOVQ data_len+8(FP), R9
	MOVQ i+24(FP), DI              // the start of the member
	MOVQ expected_base+32(FP), R10 // its expectedMember
	MOVQ expected_len+40(FP), R11
	MOVQ captures_base+56(FP), R12
	XORQ R13, R13                  // members passed
	LEAQ -1(SI)(R9*1), R8
	ORQ  $4095, R8
	SUBQ SI, R8
	SUBQ $31, R8
	BROADCAST(0x22, X5)
	BROADCAST(0x5c, X6)
	BROADCAST(0x20, X7)

member:
	CMPQ    R13, R11
	JGE     unnamed
	MOVLQSX expectedMember_length(R10), DX
	TESTQ   DX, DX
	JZ      unnamed
	ADDQ    DI, DX // the start of the value
	CMPQ    DX, R9
	JGE     unnamed
	CMPQ    DI, R8
	JG      unnamed

	MOVOU    (SI)(DI*1), X0
	MOVOU    16(SI)(DI*1), X1
	MOVOU    expectedMember_text(R10), X2
	MOVOU    (expectedMember_text+16)(R10), X3
	PCMPEQB  X2, X0
	PCMPEQB  X3, X1
	PMOVMSKB X0, AX
	PMOVMSKB X1, BX
	SHLL     $16, BX
	ORL      BX, AX
	NOTL     AX
	TESTL    AX, expectedMember_mask(R10)
	JNZ      unnamed

	CMPB (SI)(DX*1), $0x22
	JNE  named
	LEAQ 1(DX), CX

plain:
	CMPQ  CX, R8
	JG    named
	SPECIAL((SI)(CX*1), AX)
	SPECIAL(16(SI)(CX*1), BX)
	SHLL  $16, BX
	ORL   BX, AX
	JNZ   special
	ADDQ  $32, CX
	JMP   plain

special:
	TZCNTL AX, AX // runs as BSF on older processors, which agrees as AX is not 0
	LEAQ   1(CX)(AX*1), CX // after the closing quote, if that is what it is
	CMPQ   CX, R9
	JGE    named
	CMPW   -1(SI)(CX*1), $0x2c22 // a quote and a comma
	JNE    named

	MOVLQSX expectedMember_capture(R10), AX
	CMPQ    AX, $const_noCapture
	JEQ     next
	JLT     named
	IMULQ   $capture__size, AX
	MOVB    $const_tokenString, capture_token(R12)(AX*1)
	MOVL    DX, capture_start(R12)(AX*1)
	MOVL    CX, capture_end(R12)(AX*1)

next:
	LEAQ 1(CX), DI
	ADDQ $expectedMember__size, R10
	INCQ R13
	JMP  member

named:
	MOVQ DX, stop+80(FP)
	MOVQ R13, passed+88(FP)
	MOVB $1, named+96(FP)
	RET

unnamed:
	MOVQ DI, stop+80(FP)
	MOVQ R13, passed+88(FP)
	MOVB $0, named+96(FP)
	RET
